"""Rules as dlplan text. There a feature that a rule does not mention may change in any way."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from strips_learn.errors import InputError
from strips_learn.features.problem_context import Vocabulary
from strips_learn.features.syntax import make_expression, parse_expression
from strips_learn.formats.files import PathLike, read_text
from strips_learn.formats.goal_rules import has_goal_rules_header
from strips_learn.formats.s_expressions import Document, SExpression, quote_expression, walk_expressions
from strips_learn.model import Domain
from strips_learn.model.expression import PREFIX_TO_KIND, Expression
from strips_learn.model.rules import CONJUNCTS, Effect, Rule, Rules, conjoin_effects

MAX_CHARACTERS = 1 << 20
MAX_FEATURES = 200
MAX_RULES = 5000

# The letter after "c_" or "e_" says whether the keyword is for Boolean or for numerical features.
# A keyword for a concept, with the letter "c", has the numerical meaning for the concept's size.
KEYWORD_TO_CONDITION = {":c_b_pos": True, ":c_b_neg": False, ":c_n_gt": True, ":c_n_eq": False}
KEYWORD_TO_EFFECT = {
    ":e_b_pos": Effect.TRUE,
    ":e_b_neg": Effect.FALSE,
    ":e_b_bot": Effect.SAME,
    ":e_n_inc": Effect.UP,
    ":e_n_dec": Effect.DOWN,
    ":e_n_bot": Effect.SAME,
    ":e_n_inc_bot": Effect.NOT_DOWN,
    ":e_n_dec_bot": Effect.NOT_UP,
    ":e_n_gt": Effect.TRUE,
    ":e_n_eq": Effect.FALSE,
}
KEYWORD_TO_CONDITION |= {":c_c_gt": True, ":c_c_eq": False}
KEYWORD_TO_EFFECT |= {
    f":e_c_{suffix}": KEYWORD_TO_EFFECT[f":e_n_{suffix}"] for suffix in ("inc", "dec", "bot", "gt", "eq")
}
_SECTION_TO_PREFIX = {
    ":booleans": "b",
    ":numericals": "n",
    ":concepts": "c",
    ":roles": "r",
    ":boolean_features": "b",
    ":numerical_features": "n",
}
_STRING_OR_COMMENT = re.compile(r'["“”]([^"“”]*)["“”]|;.*')


def format_rules(rules: Rules) -> str:
    prefixes = [feature.constructor[0] for feature in rules.features]

    def format_entries(keywords: Mapping[str, object], values: Iterable[Iterable[object]]) -> str:
        value_to_keyword = {(keyword[3], value): keyword for keyword, value in keywords.items()}
        return "".join(
            f" ({value_to_keyword[prefix, value]} {name})"
            for name, prefix, conjuncts in zip(rules.names, prefixes, values, strict=True)
            for value in conjuncts
        )

    lines = ["(:policy"]
    for section in (":booleans", ":numericals"):
        if entries := [
            f'\n  ({name} "{feature}")'
            for name, feature, prefix in zip(rules.names, rules.features, prefixes, strict=True)
            if prefix == _SECTION_TO_PREFIX[section]
        ]:
            lines.append(f" ({section}{''.join(entries)})")
    for rule in rules.rules:
        values = [() if condition is None else (condition,) for condition in rule.conditions]
        conditions = format_entries(KEYWORD_TO_CONDITION, values)
        effects = format_entries(KEYWORD_TO_EFFECT, (CONJUNCTS[effect] for effect in rule.effects))
        lines.append(f" (:rule (:conditions{conditions}) (:effects{effects}))")
    return "\n".join(lines) + "\n)\n"


def read_rules(path: PathLike, domain: Domain | None = None) -> Rules:
    if has_goal_rules_header(text := read_text(path)):
        raise InputError("these are goal rules, but a policy or sketch is needed here", path)
    return parse_rules(text, path, domain)


def parse_rules(text: str, source: PathLike | None = None, domain: Domain | None = None) -> Rules:
    """Parse the current syntax or that of 2022. Features are checked against `domain`, if given."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"longer than the limit of {MAX_CHARACTERS:,} characters", source)
    strings: dict[str, str] = {}

    def replace_string(match: re.Match[str]) -> str:
        if match[1] is None:
            return ""
        strings[token := f'"{len(strings)}"'] = match[1]
        return f" {token} " + "\n" * match[1].count("\n")

    text = re.sub(r":\w+", lambda keyword: keyword[0].lower(), _STRING_OR_COMMENT.sub(replace_string, text))
    document = _RulesDocument(text, source, keep_case=True)
    return _RulesParser(document, strings, Vocabulary(domain) if domain else None).parse()


class _RulesDocument(Document):
    def find_unclosed(self, innermost: SExpression) -> SExpression:
        """Return the first rule or section that contains another."""
        for section in walk_expressions(self.items):
            heads = (item[0] for item in walk_expressions(section) if item)
            has_nested_section = any(head in (":rule", *_SECTION_TO_PREFIX) for head in heads)
            if has_nested_section and section[:1] != [":policy"]:
                return section
        return innermost


@dataclass
class _RulesParser:
    document: Document
    strings: dict[str, str]
    vocabulary: Vocabulary | None
    features: dict[tuple[str, str], Expression] = field(default_factory=dict)
    """Keyed by constructor prefix and name as written. As in dlplan, each prefix is a namespace."""

    def parse(self) -> Rules:
        items = self.document.items
        if not items:
            raise InputError("empty: expected (:policy ...)", self.document.source)
        if len(items) > 1 and items[0][:1] == [":policy"]:
            cause = f"{quote_expression(items[1])} follows the end of (:policy ...)"
            raise self.document.create_error(cause, items, items[1])
        policy = self._expect_form(items[0], items, ":policy")
        sections = [self._expect_form(item, policy, ":rule", *_SECTION_TO_PREFIX) for item in policy[1:]]
        rules = [section for section in sections if section[0] == ":rule"]
        if len(rules) > MAX_RULES:
            raise self.document.create_error(f"more than the limit of {MAX_RULES:,} rules", rules[MAX_RULES])
        for section in sections:
            if section[0] != ":rule":
                self._declare_features(section)
        return Rules(self._build_names(), tuple(self.features.values()), tuple(map(self._parse_rule, rules)))

    def _build_names(self) -> tuple[str, ...]:
        """Return a distinct name for each feature: in lower case, unless that makes it equal to another."""
        counts = Counter(name.lower() for _, name in self.features)
        names: list[str] = []
        for _, name in self.features:
            name = name.lower() if counts[name.lower()] == 1 else name
            while name in names:
                name += "_"
            names.append(name)
        return tuple(names)

    def _expect_form(self, item: str | SExpression, enclosing: SExpression, *heads: str) -> SExpression:
        if isinstance(item, str) or not item or item[0] not in heads:
            expected = " or ".join(f"({head} ...)" for head in heads)
            cause = f"expected {expected} but found {quote_expression(item)}"
            raise self.document.create_error(cause, enclosing, item)
        return item

    def _declare_features(self, section: SExpression) -> None:
        prefix = _SECTION_TO_PREFIX[str(section[0])]
        for index, entry in enumerate(section[1:]):
            words = [f"{prefix}{index}", entry] if isinstance(entry, str) else entry
            if len(words) != 2 or not isinstance(words[0], str) or str(words[1]) not in self.strings:
                cause = 'expected a feature, as in (name "n_count(...)"), with both its quotation marks'
                raise self.document.create_error(cause, section, entry)
            name = words[0]
            try:
                if not re.fullmatch(r"[^\W\d][\w-]*", name):
                    advice = "use a letter, then letters, digits, - and _"
                    raise InputError(f"{quote_expression(name)} is not a name: {advice}")
                if (prefix, name) in self.features:
                    raise InputError(f"feature {name} is declared twice")
                if len(self.features) == MAX_FEATURES:
                    raise InputError(f"more than the limit of {MAX_FEATURES} features")
                feature = parse_expression(self.strings[str(words[1])])
                if feature.constructor[0] != prefix:
                    raise InputError(f"{name} is a {feature.kind} expression, so not one of {section[0]}")
                if self.vocabulary:
                    self.vocabulary.check_features([feature])
                if prefix != "r":  # no condition or effect can refer to a role
                    feature = make_expression("n_count", feature) if prefix == "c" else feature
                    self.features[prefix, name] = feature
            except InputError as error:
                raise self.document.create_error(str(error), section, entry) from None

    def _parse_rule(self, rule: SExpression) -> Rule:
        conditions: dict[tuple[str, str], bool] = {}
        effects: dict[tuple[str, str], set[Effect]] = {}
        for item in rule[1:]:
            part = self._expect_form(item, rule, ":conditions", ":effects")
            keywords = KEYWORD_TO_EFFECT if part[0] == ":effects" else KEYWORD_TO_CONDITION
            for entry in part[1:]:
                form = self._expect_form(entry, part, *keywords)
                keyword, key = str(form[0]), self._resolve_feature(form)
                if keyword in KEYWORD_TO_EFFECT:
                    effects.setdefault(key, set()).add(KEYWORD_TO_EFFECT[keyword])
                elif conditions.setdefault(key, value := KEYWORD_TO_CONDITION[keyword]) != value:
                    effects.setdefault(key, set()).add(Effect.CONTRADICTION)
        conjoined = tuple(conjoin_effects(frozenset(effects.get(key, ()))) for key in self.features)
        return Rule(tuple(map(conditions.get, self.features)), conjoined)

    def _resolve_feature(self, form: SExpression) -> tuple[str, str]:
        """Return the key in `features` that `form` names. Letter case matters only if it is ambiguous."""
        if len(form) != 2 or not isinstance(form[1], str):
            raise self.document.create_error(f"{form[0]} takes the name of one feature", form)
        prefix = str(form[0])[3]
        name = prefix + form[1] if form[1].isdigit() else form[1]
        if (prefix, name) in self.features:
            return prefix, name
        candidates = [key for key in self.features if key[1].lower() == name.lower()]
        matches = [key for key in candidates if key[0] == prefix]
        if len(matches) == 1:
            return matches[0]
        if matches:
            cause = f"{name} is ambiguous: it may be {' or '.join(key[1] for key in matches)}"
        elif candidates:
            cause = f"{form[0]} does not suit the {PREFIX_TO_KIND[candidates[0][0]]} {name}"
        else:
            cause = f"no feature is named {quote_expression(form[1])}"
        raise self.document.create_error(cause, form)

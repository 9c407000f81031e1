import pkgutil
import subprocess
import sys

from strips_learn.cli import COMMANDS, commands
from strips_learn.cli.options import METHODS
from strips_learn.domain_learning.registry import LEARNERS


def test_every_command_module_and_method_is_listed():
    assert set(COMMANDS.values()) == {module.name for module in pkgutil.iter_modules(commands.__path__)}
    assert set(METHODS) == set(LEARNERS)


def test_help_does_not_import_the_library():
    script = (
        "import sys, strips_learn.cli as c; c.main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert set(COMMANDS) <= set(output.split())
    assert not {"strips_learn.api", "strips_learn.model", "numpy", "rich"} & set(output.split())

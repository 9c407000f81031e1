
"use strict";
const nodesByGraph = JSON.parse(document.getElementById("nodes").textContent);
const sections = [...document.querySelectorAll(".graph")];
const tabs = [...document.querySelectorAll("nav button")];

// Strings are appended as text, so no name can become markup.
function createElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function showGraph(selectedIndex) {
  sections.forEach((section, index) => {
    section.hidden = index !== selectedIndex;
    tabs[index].setAttribute("aria-pressed", index === selectedIndex);
  });
}

function showNode(graph, selectedIndex) {
  const section = sections[graph];
  const node = nodesByGraph[graph][selectedIndex];
  for (const shape of section.querySelectorAll(".node")) {
    shape.classList.toggle("selected", Number(shape.dataset.node) === selectedIndex);
  }
  for (const shape of section.querySelectorAll(".edge")) {
    shape.classList.toggle("leaving", Number(shape.dataset.source) === selectedIndex);
  }
  const edges = node.edges.map(([action, name, index]) => {
    const target = createElement(index === null ? "span" : "button", name);
    if (index !== null) target.onclick = () => showNode(graph, index);
    return createElement("p", createElement("code", action), " → ", target);
  });
  const unfollowed = node.unfollowed.map((label) => createElement("p", `${label} → not followed`));
  const selfLoops = node.selfLoops.map((label) => createElement("p", `${label} → no change`));
  const transitions = [...edges, ...unfollowed, ...selfLoops];
  const atoms = node.state.flatMap((atom) => [createElement("code", atom), " "]);
  const state = createElement("p", ...(atoms.length ? atoms : ["no changing atom holds"]));
  state.className = "state";
  section.querySelector(".chosen").replaceChildren(
    createElement("h3", `Node ${node.name} `, createElement("small", node.marks.join(", "))),
    createElement("h4", "State"),
    state,
    createElement("h4", "Edges"),
    ...(transitions.length ? transitions : [createElement("p", "none")]),
  );
}

sections.forEach((section, graph) => {
  tabs[graph].onclick = () => showGraph(graph);
  for (const shape of section.querySelectorAll(".node")) {
    shape.onclick = () => showNode(graph, Number(shape.dataset.node));
    shape.onkeydown = (event) => event.key === "Enter" && shape.onclick();
  }
  showNode(graph, 0);
});
showGraph(0);

"use strict";

// Text from agents only ever becomes a text node, so it cannot turn into markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// The address holds the whole view, and everything is drawn from it.
const wanted = (name) => new URLSearchParams(location.hash.slice(1)).get(name) ?? "";

function address(changes) {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const [name, value] of Object.entries(changes)) {
    if (value) view.set(name, value);
    else view.delete(name);
  }
  return `#${view}`;
}

function link(className, changes, ...children) {
  const node = element("a", className, ...children);
  node.href = address(changes);
  return node;
}

function button(className, text, action) {
  const node = element("button", className, text);
  node.type = "button";
  node.addEventListener("click", () => action(node));
  return node;
}

// A button that gives way to what it stands for.
function folded(text, build) {
  return button("unfold", text, (node) => node.replaceWith(...[build()].flat(Infinity)));
}

function tagLabel(tag) {
  const label = element("span", "tag", tag);
  label.dataset.tag = tag;
  return label;
}

function factList(pairs) {
  const facts = pairs.map(([name, value]) =>
    element("div", "", element("dt", "", name), element("dd", "", value)),
  );
  return pairs.length ? element("dl", "", facts) : null;
}

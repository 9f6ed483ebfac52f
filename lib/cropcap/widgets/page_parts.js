const SERVED = document.body.dataset.voila !== undefined;
const PATIENCE_MS = 4000; // for a reply, before the page says that none has come

function make(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children); // strings become text, never markup
  return node;
}

function button(label, onclick, attributes = {}) {
  return Object.assign(make("button", { type: "button", ...attributes }, label), { onclick });
}

function setUp(el, name) {
  el.classList.add("cropcap-page", name);
  el.addEventListener("keydown", (event) => event.stopPropagation()); // or JupyterLab takes keys as commands
}

const PIECE = 2 ** 20;
const LARGEST_MB = 200;

function render({ model, el }) {
  const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const input = element("input", { type: "file", accept: model.get("accept"), hidden: true });
  const button = element("button", { textContent: "Your photo", onclick: () => input.click() });
  const status = element("span", { role: "status" });
  button.className = "jupyter-widgets jupyter-button widget-button";

  async function upload(file) {
    const { name, size } = file;
    if (size > LARGEST_MB * 1e6) throw new Error(`it is over ${LARGEST_MB} MB`);
    status.textContent = `Sending ${name}…`;
    const content = await file.arrayBuffer();
    for (let start = 0; start === 0 || start < size; start += PIECE) {
      const piece = { name, size, start, last: start + PIECE >= size };
      model.send(piece, undefined, [content.slice(start, start + PIECE)]);
    }
  }

  input.onchange = () => {
    const [file] = input.files;
    upload(file).catch((error) => (status.textContent = `${file.name} was not sent: ${error.message}.`));
    input.value = ""; // so that the same file can be chosen again
  };
  model.on("msg:custom", ({ whole, name }) => {
    status.textContent = whole ? "" : `Only part of ${name} arrived. Try again.`;
  });
  el.append(input, button, status);
}

export default { render };

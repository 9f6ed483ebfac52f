// The contact sheet, and the editor that opens over it. Boxes are [x0, y0, x1, y1] in the photo's pixels.

const PICTURES_AT_ONCE = 6; // so that a save never waits behind a whole page of them
const STEP = 0.02; // of the photo, for one press of a key
const SMALLEST = 0.04; // of the photo's side
const STATES = { open: "", accepted: "Accepted", adjusted: "Adjusted", saving: "Saving…" };
const CORNERS = { "top left": [0, 1], "top right": [2, 1], "bottom left": [0, 3], "bottom right": [2, 3] };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const GONE = SERVED
  ? "The server is not answering, so the last change is not saved yet. Earlier ones are. " +
    "Reload the page, or start cropcap review again and open the address that it prints."
  : "The kernel is busy or has stopped, so the last change is not saved yet. If it has stopped, run this cell again.";

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const percent = (share) => `${100 * share}%`;
const sides = ([x0, y0, x1, y1]) => [x1 - x0, y1 - y0];
const same = (a, b) => String(a) === String(b);

function placed({ size }, [x, y], [width, height]) {
  [x, y] = [clamp(x, 0, size[0] - width), clamp(y, 0, size[1] - height)];
  return [x, y, x + width, y + height];
}

// The nearest sides that have the card's shape, and are no larger than `room`.
function shaped({ size, ratio, unit }, wanted, room) {
  const least = size.map((side) => Math.max(2, side * SMALLEST));
  if (!ratio) return wanted.map((side, i) => clamp(side, least[i], room[i]));
  const along = (wanted[0] * ratio + wanted[1]) / (ratio * ratio + 1); // the nearest point on the diagonal
  const width = clamp(along * ratio, Math.max(unit, 2, 2 * ratio, Math.min(...least)), Math.min(room[0], room[1] * ratio));
  return [width, width / ratio];
}

// The opposite corner stays where it is.
function withCorner(card, box, edges, shift) {
  const outward = edges.map((edge) => (edge > 1 ? 1 : -1));
  const fixed = edges.map((edge) => box[(edge + 2) % 4]);
  const wanted = sides(box).map((side, i) => side + outward[i] * shift[i]);
  const lengths = shaped(card, wanted, fixed.map((at, i) => (outward[i] > 0 ? card.size[i] - at : at)));
  return placed(card, fixed.map((at, i) => (outward[i] > 0 ? at : at - lengths[i])), lengths);
}

function afterKey(card, { key, shiftKey }) {
  const { box, size, ratio, unit } = card;
  const [now, arrow, zoom] = [sides(box), ARROWS[key], { "+": 1, "=": 1, "-": -1 }[key]];
  const steps = size.map((side) => Math.max(1, Math.round(side * STEP)));
  if (arrow && !shiftKey) return placed(card, arrow.map((way, i) => box[i] + way * steps[i]), now);
  if (!arrow && !zoom) return undefined;
  const gain = (zoom ?? arrow[0] - arrow[1]) * Math.max(2 * STEP, unit / now[0]);
  const wanted = now.map((side, i) =>
    arrow && !ratio ? side + 2 * steps[i] * [arrow[0], -arrow[1]][i] : side * (1 + gain),
  );
  const lengths = shaped(card, wanted, size);
  return placed(card, lengths.map((side, i) => box[i] + (now[i] - side) / 2), lengths);
}

function position(node, { size, box }) {
  const [left, top, width, height] = [box[0], box[1], ...sides(box)].map((n, i) => percent(n / size[i % 2]));
  Object.assign(node.style, { left, top, width, height });
}

// As large as its parent allows, in this shape.
function frame([width, height], ...children) {
  return make("span", { class: "frame", style: `--aspect: ${width / height}` }, ...children);
}

function cutOut(card, box) {
  const [width, height] = sides(box);
  const image = make("img", { alt: "" });
  if (card.picture) image.src = card.picture;
  position(image, { size: [width, height], box: [-box[0], -box[1], card.size[0] - box[0], card.size[1] - box[1]] });
  return frame([width, height], image);
}

function remarks({ notes, output, box }) {
  const scale = output ? Math.max(...sides(box).map((side, i) => output[i] / side)) : 0;
  return [...notes, ...(scale > 1.05 ? [`Enlarged ${scale.toFixed(1)} times.`] : [])].join(" ");
}

function render({ model, el }) {
  const waiting = new Map(); // by ticket, as other views of this widget hear every reply too
  let timer;
  let sheet = { cards: [] };
  let editing; // the card in the editor
  let isHeld = false; // whether a key has moved its box, and is still down

  const bar = make("progress");
  const count = make("span", {}, "Loading…");
  const grid = make("div", { class: "grid" });
  const alerts = [0, 1].map(() => make("p", { role: "alert" }));
  const show = (text) => alerts.forEach((node) => (node.textContent = text));

  // Messages are answered in order, so only the oldest can be late.
  function watch() {
    clearTimeout(timer);
    const [oldest] = waiting.values();
    if (oldest) timer = setTimeout(() => show(GONE), oldest.patience);
  }

  function ask(request, patience = PATIENCE_MS) {
    const ticket = String(Math.random());
    return new Promise((resolve) => {
      waiting.set(ticket, { resolve, patience });
      if (waiting.size === 1) watch();
      model.send({ ticket, request });
    });
  }

  function hear({ ticket, reply }) {
    if (!waiting.has(ticket)) return;
    if (reply.problem || alerts[0].textContent === GONE) show(reply.problem ?? "");
    if (reply.total) {
      Object.assign(bar, { max: reply.total, value: reply.done });
      count.textContent = `${reply.done} of ${reply.total} checked`;
      if (reply.unread) count.textContent += ` (${reply.unread} unreadable, and left out)`;
    }
    waiting.get(ticket).resolve(reply);
    waiting.delete(ticket);
    watch();
  }

  // A reply moves the box only if no hand has since. After a refusal, the box goes back to what is saved.
  async function about(card, request, patience) {
    const turn = ++card.turn;
    const reply = await ask({ id: card.id, ...request }, patience);
    card.known = reply.card ?? card.known;
    card.choices = reply.choices ?? card.choices;
    if (turn === card.turn) Object.assign(card, card.known);
    if (reply.picture && card === editing) card.picture = reply.picture;
    draw(card);
    if (card === editing && reply.choices) drawChoices();
    return reply;
  }

  function change(card, action, details = {}, patience) {
    show("");
    card.state = "saving";
    draw(card);
    return about(card, { action, version: card.version, ...details }, patience);
  }

  const save = (card) => ((isHeld = false), change(card, "save", { box: card.box }));

  function move(card, box) {
    card.turn++;
    card.box = box;
    draw(card);
  }

  // The sheet.

  function tile(known) {
    const card = { ...known, known, turn: 0, choices: [] };
    const [image, box] = [make("img", { alt: "" }), make("span", { class: "box" })];
    const whole = frame(card.size, image, box);
    const [state, notes] = [make("span", { class: "state" }), make("p", { class: "notes" })];
    // One button that changes its label, so that it keeps the focus. A double click must not undo itself.
    const toggle = button("", (event) => {
      if (event.detail < 2 && card.state !== "saving") change(card, card.state === "open" ? "accept" : "undo");
    });
    const title = `${card.name}, ${card.shape}`;
    card.opener = button("", () => edit(card), { class: "picture", "aria-label": `Adjust ${title}` });
    card.opener.append(make("span", { class: "room" }, whole), state);
    const name = make("span", { class: "name" }, make("b", { title: card.name }, card.name), card.shape);
    card.node = make("article", { "aria-label": title }, card.opener, make("div", { class: "row" }, name, toggle), notes);
    card.drawTile = () => {
      if (card.picture && image.src !== card.picture) image.src = card.picture;
      whole.style.setProperty("--aspect", card.size[0] / card.size[1]);
      position(box, card);
      card.node.dataset.state = card.state;
      state.textContent = STATES[card.state];
      notes.textContent = remarks(card);
      if (card.state !== "saving") toggle.textContent = card.state === "open" ? "Accept" : "Undo";
    };
    card.drawTile();
    return card;
  }

  const pagers = [0, 1].map(() => {
    const turnBy = (pages) => () => turnTo(sheet.number + pages).then(() => el.scrollIntoView());
    const [back, on] = [
      button("←", turnBy(-1), { "aria-label": "Previous page" }),
      button("→", turnBy(1), { "aria-label": "Next page" }),
    ];
    const list = make("select", { "aria-label": "Page" });
    list.onchange = () => turnTo(list.selectedIndex);
    const node = make("nav", { hidden: "" }, back, list, on);
    function update() {
      const pages = Math.ceil(sheet.total / sheet.per_page);
      list.replaceChildren(...Array.from({ length: pages }, (_, i) => new Option(`Page ${i + 1} of ${pages}`)));
      list.selectedIndex = sheet.number;
      [back.disabled, on.disabled, node.hidden] = [!sheet.number, sheet.number === pages - 1, pages === 1];
    }
    return { node, update };
  });

  async function turnTo(number) {
    const reply = await ask({ action: "page", number });
    if (!reply.cards) return false;
    sheet = { ...reply, cards: reply.cards.map(tile) };
    grid.replaceChildren(...sheet.cards.map((card) => card.node));
    pagers.forEach((pager) => pager.update());
    loadPictures(sheet);
    return true;
  }

  async function loadPictures(page) {
    for (let start = 0; start < page.cards.length && page === sheet; start += PICTURES_AT_ONCE) {
      const cards = page.cards.slice(start, start + PICTURES_AT_ONCE);
      const { pictures = [] } = await ask({ action: "pictures", ids: cards.map((card) => card.id) }, 5 * PATIENCE_MS);
      pictures.forEach((picture, i) => ((cards[i].picture ||= picture), draw(cards[i])));
    }
  }

  // The editor.

  const heading = make("h3");
  const status = make("p", { class: "status", "aria-live": "polite" });
  const [photo, shade] = [make("img", { alt: "" }), make("span", { class: "box" })];
  const handles = Object.keys(CORNERS).map((corner) => make("span", { class: `handle ${corner}` }));
  const grip = make("span", { class: "grip", tabindex: 0, role: "application", "aria-label": "The crop's box" }, ...handles);
  const stage = frame([1, 1], make("span", { class: "clip" }, photo, shade), grip);
  const preview = make("div", { class: "preview room" });
  const choices = make("div", { class: "choices" });
  const named = make("input", { "aria-label": "What to keep", placeholder: "What to keep: the moon", maxlength: 200 });
  const find = make("button", {}, "Keep");
  const search = make("form", { class: "row" }, named, find);
  const undo = button("Undo", () => (grip.focus(), change(editing, "undo")), { title: "Back to the model's box" });
  const [back, on] = [button("Previous", () => step(-1)), button("Next", () => step(1))];
  const accept = button("Accept", (event) => event.detail < 2 && acceptAndGoOn(), { class: "main" });
  const help = "Drag the box or a corner. Arrows move it; + and -, or Shift and an arrow, resize it; Enter accepts.";
  const dialog = make(
    "dialog",
    { "aria-label": "Adjust the crop" },
    make("div", { class: "row top" }, heading, button("Close", () => dialog.close())),
    make("div", { class: "stage room" }, stage),
    make("div", { class: "side" }, preview, status, alerts[1], choices, search, make("p", { class: "help" }, help)),
    make("div", { class: "row actions" }, back, on, undo, accept),
  );

  function draw(card) {
    card.drawTile();
    if (card !== editing) return;
    heading.textContent = `${card.name}, ${card.shape}`;
    if (!card.picture) photo.removeAttribute("src");
    else if (photo.src !== card.picture) photo.src = card.picture;
    stage.style.setProperty("--aspect", card.size[0] / card.size[1]);
    [shade, grip].forEach((node) => position(node, card));
    preview.replaceChildren(cutOut(card, card.box));
    const state = { open: "The model's box", saving: STATES.saving }[card.state] ?? `${STATES[card.state]} and saved`;
    status.textContent = card.isSearching
      ? "Looking… The first search loads a model."
      : `${state}, ${sides(card.box).map(Math.round).join(" × ")}. ${remarks(card)}`;
    for (const node of choices.children) node.setAttribute("aria-pressed", same(node.box, card.box));
    [undo.disabled, back.disabled, on.disabled] = [card.state === "open", !card.id, card.id === sheet.total - 1];
  }

  function drawChoices() {
    const card = editing;
    const option = (box, label) => {
      const node = button("", () => (move(card, box), save(card)), { "aria-label": label, title: label });
      node.append(make("span", { class: "room" }, cutOut(card, box)));
      return Object.assign(node, { box });
    };
    const earlier = card.earlier ? [option(card.earlier, "The box saved before the photo changed")] : [];
    choices.replaceChildren(...earlier, ...card.choices.map((box, i) => option(box, `Choice ${i + 1}`)));
    draw(card);
  }

  function edit(card) {
    if (isHeld) save(editing);
    editing = card;
    named.value = "";
    show("");
    drawChoices();
    if (!dialog.open) dialog.showModal();
    grip.focus({ preventScroll: true });
    about(card, { action: "open" }, 5 * PATIENCE_MS);
  }

  async function step(by) {
    const id = editing.id + by;
    if (id < 0 || id >= sheet.total) return dialog.close();
    const number = Math.floor(id / sheet.per_page);
    if ((number === sheet.number || (await turnTo(number))) && dialog.open) edit(sheet.cards[id % sheet.per_page]);
  }

  // It goes on only once the box is safe, so that a failure is seen beside its own photo.
  async function acceptAndGoOn() {
    const card = editing;
    if (card.isAccepting) return;
    card.isAccepting = true;
    const isMoved = isHeld || !same(card.box, card.known.box);
    const { problem } = await (isMoved ? save(card) : change(card, "accept"));
    card.isAccepting = false;
    if (!problem && card === editing) step(1);
  }

  grip.onpointerdown = (down) => {
    if (down.button || !down.isPrimary) return;
    const [card, start] = [editing, editing.box];
    const edges = Object.values(CORNERS)[handles.indexOf(down.target)];
    const scale = card.size[0] / stage.getBoundingClientRect().width;
    let isDragged = false;
    grip.setPointerCapture(down.pointerId);
    grip.onpointermove = ({ clientX, clientY, pointerId }) => {
      const shift = [clientX - down.clientX, clientY - down.clientY];
      isDragged ||= pointerId === down.pointerId && Math.hypot(...shift) > 3; // a tap is no change
      if (!isDragged || pointerId !== down.pointerId) return;
      const by = shift.map((length) => length * scale);
      move(card, edges ? withCorner(card, start, edges, by) : placed(card, [start[0] + by[0], start[1] + by[1]], sides(start)));
    };
    grip.onlostpointercapture = ({ pointerId }) => {
      if (pointerId !== down.pointerId) return;
      grip.onpointermove = null;
      if (isDragged) save(card);
    };
  };

  grip.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const box = afterKey(editing, event);
    if (!box && event.key !== "Enter") return;
    event.preventDefault();
    if (box) (isHeld = true), move(editing, box);
    else if (!event.repeat) acceptAndGoOn();
  };
  grip.onkeyup = grip.onblur = () => isHeld && save(editing);

  search.onsubmit = async (event) => {
    event.preventDefault();
    const card = editing;
    if (card.isSearching) return;
    card.isSearching = true;
    await change(card, "keep", { text: named.value }, 150 * PATIENCE_MS); // the detector may have to download
    card.isSearching = false;
    draw(card);
  };

  dialog.onclose = () => {
    if (dialog.open) return; // this event comes late, and another card may have been opened
    if (isHeld) save(editing);
    editing.opener.focus();
    editing = undefined;
  };

  const warn = (event) => sheet.cards.some((card) => card.state === "saving") && event.preventDefault();
  addEventListener("beforeunload", warn);
  setUp(el, "cropcap-review");
  const hint = make("p", { class: "help hint" }, "Doubtful crops come first. Choose a picture to adjust it. Each change is saved at once.");
  el.append(make("header", {}, make("label", {}, bar, count), pagers[0].node), hint, alerts[0], grid, pagers[1].node, dialog);
  model.on("msg:custom", hear);
  turnTo(null);
  return () => removeEventListener("beforeunload", warn);
}

export default { render };

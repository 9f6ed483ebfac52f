// Draws the screen that form.py describes, and sends back each answer whole, with the number of its screen.

const SETTLE_MS = 400; // a new screen ignores its buttons for this long: such a click was aimed at the last
const PAUSE_MS = 700; // in typing, after which a sentence is read
const HEARTBEAT_MS = 3000;
const GONE = SERVED
  ? "The server is not answering, so this screen is not saved. Earlier answers are. " +
    "Reload the page, or start cropcap feedback again and open the address that it prints."
  : "The kernel is busy or has stopped, so this screen is not saved yet. Earlier answers are. " +
    "If it has stopped, run this cell again.";

function question(title, ...inputs) {
  return make("fieldset", {}, make("legend", {}, title), ...inputs);
}

function render({ model, el }) {
  const problem = make("p", { role: "alert" });
  let waiting; // a timer, while a message has had no reply
  const reading = make("p", { "aria-live": "polite" });
  let suggest; // fills in this screen's answers from the server's suggestion
  let clickedHere; // whether this screen has had a click of its own

  function send(message) {
    waiting ??= setTimeout(() => show(GONE), PATIENCE_MS);
    model.send(message);
  }

  function show(text) {
    problem.textContent = text;
    if (text) problem.scrollIntoView({ block: "nearest" });
  }

  function hear(reply) {
    clearTimeout(waiting);
    waiting = undefined;
    reading.textContent = reply.busy ? "Reading your sentence…" : "";
    if (reply.suggestion) suggest?.(reply.suggestion, reply.for);
    if (reply.problem || problem.textContent === GONE) show(reply.problem ?? "");
  }

  function draw() {
    const screen = model.get("screen");
    const answer = structuredClone(screen.answer ?? { name: "" });
    const updates = [];
    const update = () => updates.forEach((one) => one());
    const submit = (action) => send({ number: screen.number, action, answer });
    let byHand = false; // once the teacher has chosen something, typing no longer overwrites it
    let pause;
    suggest = undefined;
    const action = (label, name, attributes) => button(label, () => submit(name), attributes);

    function toggle(label, isPressed, press) {
      const node = button(label, () => (press(), (byHand = true), update()));
      updates.push(() => node.setAttribute("aria-pressed", isPressed()));
      return node;
    }

    const choices = (name) =>
      Object.entries(screen.choices[name]).map(([value, label]) =>
        toggle(label, () => answer[name] === value, () => (answer[name] = value)),
      );

    function text(tag, name, label, placeholder) {
      const node = make(tag, { placeholder, "aria-label": label });
      return Object.assign(node, { value: answer[name], oninput: () => (answer[name] = node.value) });
    }

    function onEnter(node, act) {
      node.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" || event.isComposing) return;
        event.preventDefault();
        if (!event.repeat) act();
      });
      return node;
    }

    const sentence = () => text("textarea", "feedback", "What is wrong", "That is a cat, not a dog.");

    function roundOne() {
      const rating = question("How good is this caption?", ...choices("rating"));
      if (screen.later) return [rating];
      return [question("Is anything wrong? Just say so.", onEnter(sentence(), () => submit("submit"))), rating];
    }

    function correctedCaption() {
      const places = answer.marked.toSorted((a, b) => a - b);
      if (!places.length) return screen.words.join(" ");
      const end = places.at(-1) + 1;
      const before = screen.words.slice(0, answer.kind === "missing" ? end : places[0]);
      const fix = answer.kind === "remove" ? "" : answer.fix.trim();
      return [...before, fix, ...screen.words.slice(end)].filter(Boolean).join(" ");
    }

    function roundTwo() {
      const without = (place) => answer.marked.filter((other) => other !== place);
      const mark = (place) => (answer.marked.includes(place) ? without(place) : [...answer.marked, place]);
      const word = (label, place) =>
        toggle(label, () => answer.marked.includes(place), () => (answer.marked = mark(place)));
      const fix = text("input", "fix", "The right words", "The right words");
      updates.push(() => {
        fix.disabled = answer.kind === "remove";
        start.hidden = answer.kind !== "missing";
        if (start.hidden) answer.marked = without(-1);
      });
      const start = word("(start)", -1);
      const words = make("div", { class: "words" }, start, ...screen.words.map(word));
      const ask = () => (clearTimeout(pause), submit("suggest"));
      const askSoon = () => (clearTimeout(pause), (pause = setTimeout(ask, PAUSE_MS)));
      const feedback = onEnter(sentence(), () => (delete answer.typed, (byHand = false), ask()));
      feedback.addEventListener("input", () => byHand || "typed" in answer || askSoon());
      const corrected = onEnter(make("textarea", { "aria-label": "The corrected caption" }), ask);
      corrected.oninput = () => ((answer.typed = corrected.value), (byHand = false), askSoon());
      fix.addEventListener("input", () => (delete answer.typed, (byHand = true), update()));
      updates.push(() => {
        if (!("typed" in answer)) corrected.value = correctedCaption();
        if (fix.value !== answer.fix) fix.value = answer.fix;
      });
      suggest = (suggestion, asked) => {
        if (byHand || asked.feedback !== answer.feedback || asked.typed !== answer.typed) return;
        Object.assign(answer, suggestion, { rating: answer.rating ?? suggestion.rating });
        show("");
        update();
      };
      byHand = Boolean(screen.saved);
      const kinds = question("What does it need?", ...choices("kind"));
      for (const part of [kinds, words]) part.addEventListener("click", () => delete answer.typed, true);
      return [
        question("Say what is wrong, in a sentence.", feedback),
        question("The corrected caption. Edit it if need be.", corrected),
        question("How good is it now? Errors get another turn.", ...choices("rating")),
        make("h4", {}, "The details are filled in for you, and can be changed"),
        kinds,
        question("What type of mistake is it?", ...choices("mistake")),
        question("The wrong words, or the word that a missing part follows", words),
        question("What should stand there?", fix),
      ];
    }

    const heading = make("h3", { tabindex: -1 });
    const panel = make("div", { class: "panel" }, heading);
    const buttons = make("div", { class: "actions" });
    const parts = [];
    const back = action("Back", "back", screen.first ? { disabled: "" } : {});
    if (screen.notice) panel.append(make("p", { role: "status" }, screen.notice));
    if (screen.page === "name") {
      const name = onEnter(text("input", "name", "Your name", "Your name"), () => submit("start"));
      heading.append("Teach the captioner");
      panel.append(make("p", {}, "Give the same name next time to go on where you left off."), name);
      buttons.append(action("Start", "start", { class: "main" }));
    } else {
      const bar = make("progress", { value: screen.done, max: screen.total });
      parts.push(make("label", {}, bar, ` ${screen.done} of ${screen.total} done`));
    }
    if (screen.page === "end") {
      const skipped = screen.total - screen.done;
      heading.append(skipped ? `${skipped} skipped, and still open` : "All done");
      panel.append(make("p", {}, "Your answers are saved."));
      buttons.append(back);
      if (skipped) buttons.append(action("Go to the skipped photos", "resume", { class: "main" }));
    } else if (screen.photo) {
      parts.push(make("img", { src: `data:image/jpeg;base64,${screen.photo}`, alt: "The photo" }));
      heading.append(screen.words.join(" "));
      panel.append(...(screen.page === "rate" ? roundOne() : roundTwo()));
      const later = `Corrections after this step: ${screen.later}. They stay, unless you rate the caption good here.`;
      if (screen.later) panel.append(make("p", {}, later));
      buttons.append(back, action("Skip", "skip"), action("Submit", "submit", { class: "main" }));
    }
    panel.append(reading, problem, buttons);
    if (screen.page === "correct") panel.querySelector("h4").before(reading, problem, buttons);
    show("");
    update();
    const hadFocus = el.contains(document.activeElement);
    el.replaceChildren(...parts, panel);
    if (hadFocus) {
      heading.focus({ preventScroll: true }); // a held Enter key must not find a button
      el.firstChild.scrollIntoView({ block: "nearest" });
    }
    clickedHere = false;
    const settling = [...panel.querySelectorAll("button")];
    settling.forEach((node) => node.setAttribute("aria-disabled", true));
    setTimeout(() => settling.forEach((node) => node.removeAttribute("aria-disabled")), SETTLE_MS);
  }

  function dropStrayClick(event) {
    const endsDoubleClick = event.detail > 1 && !clickedHere;
    if (endsDoubleClick || event.target.hasAttribute("aria-disabled")) event.stopPropagation();
    else clickedHere = true;
  }

  setUp(el, "cropcap-form");
  el.addEventListener("click", dropStrayClick, { capture: true });
  model.on("change:screen", draw);
  model.on("msg:custom", hear);
  draw();
  // In a notebook, a busy kernel is no news until someone clicks.
  const heartbeat = SERVED && setInterval(() => waiting || reading.textContent || send({}), HEARTBEAT_MS);
  return () => clearInterval(heartbeat);
}

export default { render };

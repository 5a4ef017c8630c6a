// Draws one screen and takes its answers. Text from the data only ever goes into the page as text nodes.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The same seed gives the same order, so a rater's order survives a reload.
function shuffled(values, seed) {
  let state = [...seed].reduce((hash, letter) => Math.imul(hash ^ letter.codePointAt(0), 16777619), 2166136261);
  const random = () => {
    state = (state + 0x9e3779b9) | 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    return (Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97) >>> 0) / 2 ** 32;
  };
  return values.map((value) => [random(), value]).sort((a, b) => a[0] - b[0]).map((pair) => pair[1]);
}

function questionsOf(study, screen, rater) {
  const plain = (values) => values.map((value) => [value, value]);
  if (study.of === "labels") {
    return [
      { name: "label", prompt: "Which label fits?", options: plain(study.labels) },
      { name: "check", ...screen.check },
    ];
  }
  const captions = shuffled(Object.entries(screen.captions), rater + screen.id);
  return [
    ...captions.map(([letter, quote]) => (
      { name: "accurate_" + letter, prompt: "Is this accurate?", quote, options: plain(["yes", "no"]) }
    )),
    ...study.comparisons.map(([name, prompt]) => ({ name, prompt, options: [...captions, ["none", "none"]] })),
  ];
}

// An option that reads "0" or "B" has that key. Among numbers, no digit stands for anything but itself.
function keysFor(options) {
  const texts = options.map(([, text]) => text.toLowerCase());
  const digits = texts.some((text) => /^-?\d+$/.test(text)) ? "" : "1234567890";
  const free = [...digits + "abcdefghijklmnopqrstuvwxyz"].filter((key) => !texts.includes(key));
  return texts.map((text) => (/^[0-9a-z]$/.test(text) ? text : free.shift()));
}

function drawQuestion({ name, prompt, quote, options }, chosen) {
  const keys = keysFor(options);
  return element("fieldset", { name },
    element("legend", {}, prompt, ...(quote === undefined ? [] : [" “", element("bdi", {}, quote), "”"])),
    ...options.map(([value, text], at) => element("label", {},
      element("input", { type: "radio", name, value, required: true, checked: value === chosen }),
      keys[at] ? element("kbd", {}, keys[at]) : "",
      element("bdi", {}, text),
    )),
  );
}

function drawSubject(screen) {
  if (screen.picture) {
    return [element("div", { className: "picture" }, element("img", { src: screen.picture, alt: "The picture to caption" }))];
  }
  return screen.texts.map((text, at) => element("p", { className: "text" },
    element("small", {}, at ? "Second text" : "First text"), element("bdi", {}, text)));
}

// Keys answer the marked question. The mark moves only to unanswered ones, so a key too many changes nothing.
function drawScreen(place, study, screen, rater, choices, onAnswer) {
  const boxes = questionsOf(study, screen, rater).map((question) => drawQuestion(question, choices[question.name]));
  let marked;
  const mark = (box) => {
    marked = box;
    boxes.forEach((each) => each.classList.toggle("marked", each === box));
  };
  const markUnanswered = () => mark(boxes.find((box) => !box.querySelector(":checked")));
  const showUnanswered = () => {
    markUnanswered();
    marked?.scrollIntoView({ block: "nearest" });
  };
  for (const box of boxes) {
    box.onchange = (event) => onAnswer(box.name, event.target.value);
    box.onclick = markUnanswered;
    // Tab returns to a question. Coming back to the window also gives focus, but from nowhere in the page.
    box.addEventListener("focusin", (event) => event.relatedTarget && event.target.matches(":focus-visible") && mark(box));
  }
  place.replaceChildren(...drawSubject(screen), ...boxes);
  markUnanswered();

  const press = (key) => {
    const hint = [...marked?.querySelectorAll("kbd") ?? []].find((each) => each.textContent === key.toLowerCase());
    if (!hint) return false;
    hint.parentElement.control.click();
    showUnanswered();
    return true;
  };
  return { press, showUnanswered };
}

function isPlainKey(event) {
  return !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.type === "text");
}

function savedAs(study, rater, answers) {
  return JSON.stringify({ study: study.id, rater, saved: new Date().toISOString(), answers });
}

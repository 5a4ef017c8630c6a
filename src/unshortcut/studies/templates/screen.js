// Draws one screen and takes its answers. Text from the data only ever goes into the page as text nodes.

// The pixels between a question and the picture or the footer.
const GAP = 4;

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

function drawQuestion({ name, prompt, quote, options }) {
  const keys = keysFor(options);
  return element("fieldset", { name },
    element("legend", {}, prompt, ...(quote === undefined ? [] : [" “", element("bdi", {}, quote), "”"])),
    ...options.map(([value, text], at) => element("label", {},
      element("input", { type: "radio", name, value }),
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

// Keys answer the marked question: the one that Tab is on, or else the first open one. So a key too many changes nothing.
function drawScreen(place, footer, screen, questions, onAnswer) {
  const boxes = questions.map(drawQuestion);
  place.replaceChildren(...drawSubject(screen), ...boxes);
  const picture = place.querySelector(".picture");
  let marked, tabbedTo;

  function mark(box) {
    tabbedTo = box;
    marked = tabbedTo ?? boxes.find((each) => !each.querySelector(":checked"));
    for (const each of boxes) each.classList.toggle("marked", each === marked);
  }

  function hasPinnedPicture() {
    return picture !== null && getComputedStyle(picture).position === "sticky";
  }

  // Scrolls as little as it can. Of a question that is too tall to fit, the heading is shown.
  function revealMarked() {
    if (!marked) return;
    const { top, bottom } = marked.getBoundingClientRect();
    const roomAbove = top - GAP - (hasPinnedPicture() ? picture.offsetHeight : 0);
    const hiddenBelow = bottom + GAP - (innerHeight - footer.offsetHeight);
    scrollBy(0, Math.min(Math.max(hiddenBelow, 0), roomAbove));
  }

  function showUnanswered() {
    mark(undefined);
    revealMarked();
  }

  function showChoices(choices) {
    for (const input of place.querySelectorAll("input")) input.checked = input.value === choices[input.name];
    mark(tabbedTo);
  }

  function press(key) {
    const hint = [...marked?.querySelectorAll("kbd") ?? []].find((each) => each.textContent === key.toLowerCase());
    if (!hint) return false;
    hint.parentElement.control.click();
    showUnanswered();
    return true;
  }

  for (const box of boxes) {
    box.onchange = (event) => {
      onAnswer(box.name, event.target.value);
      mark(undefined);
      // A rater who answers out of order is not pulled back up.
      if (boxes.indexOf(marked) > boxes.indexOf(box)) revealMarked();
    };
    box.onclick = (event) => {
      // The first click of a double click may have scrolled another question under the pointer.
      if (event.detail > 1) event.preventDefault();
    };
    box.addEventListener("focusin", (event) => {
      // Coming back to the window also gives focus, but from nowhere in the page.
      if (!event.relatedTarget || !event.target.matches(":focus-visible")) return;
      mark(box);
      revealMarked();
    });
    box.addEventListener("focusout", (event) => {
      // When the whole window loses focus, the option stays the active element.
      if (document.activeElement !== event.target) mark(undefined);
    });
  }
  return { press, showChoices, showUnanswered, hasPinnedPicture };
}

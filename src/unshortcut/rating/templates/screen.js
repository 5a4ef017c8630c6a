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
      { name: "check", prompt: "Which of these words is in the first text?", options: plain(screen.check) },
    ];
  }
  const captions = shuffled(Object.entries(screen.captions), rater + screen.id);
  return [
    ...captions.map(([letter, text]) => (
      { name: "accurate_" + letter, prompt: "Is this accurate? “" + text + "”", options: plain(["yes", "no"]) }
    )),
    ...study.comparisons.map(([name, prompt]) => ({ name, prompt, options: [...captions, ["none", "none"]] })),
  ];
}

function isAnswered(study, screen, choices) {
  return questionsOf(study, screen, "").every((question) => question.name in (choices || {}));
}

// Fills `choices` as the rater answers. Returns the function that takes a digit key.
function drawScreen(place, study, screen, rater, choices, changed) {
  const questions = questionsOf(study, screen, rater);
  let active = 0;
  const activate = (number) => {
    active = number;
    boxes.forEach((box, at) => box.classList.toggle("active", at === number));
  };
  const boxes = questions.map((question, number) => element("fieldset",
    {},
    element("legend", {}, question.prompt),
    ...question.options.map(([value, text], at) => element("label", {},
      element("input", {
        type: "radio", name: question.name, value, required: true, checked: choices[question.name] === value,
        onfocus: () => activate(number),
        onclick: () => {
          choices[question.name] = value;
          activate((number + 1) % questions.length);
          changed();
        },
      }),
      at < 9 ? element("kbd", {}, String(at + 1)) : "",
      element("bdi", {}, text),
    )),
  ));
  const shown = screen.texts
    ? screen.texts.map((text, at) => element("p", { className: "text" },
      element("small", {}, at ? "Second text" : "First text"), element("bdi", {}, text)))
    : [element("div", { className: "picture" }, element("img", { src: screen.picture, alt: "The picture to caption" }))];
  place.replaceChildren(...shown, ...boxes);
  activate(Math.max(questions.findIndex((question) => !(question.name in choices)), 0));

  return (digit) => {
    boxes[active].querySelectorAll("input")[digit - 1]?.click();
    if (active) boxes[active].scrollIntoView({ block: "nearest" });
  };
}

function isPlainKey(event) {
  return !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.type === "text");
}

function savedAs(study, rater, answers) {
  return JSON.stringify({ study: study.id, rater, saved: new Date().toISOString(), answers });
}

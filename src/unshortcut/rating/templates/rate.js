// The offline page: who is rating, which screen they are on, and saving their answers.

const { study, screens } = JSON.parse(document.getElementById("content").textContent);
const part = (id) => document.getElementById(id);
const store = openStore(study.id);
// Who is rating is never stored: whoever opens the page is asked.
let rater, order, at, drawn;
let hasUnsaved = false;

function choicesOn(screen, who) {
  const stored = questionsOf(study, screen, who).map(({ name }) => [name, store.get(["answer", who, screen.id, name])]);
  return Object.fromEntries(stored);
}

function isAnswered(screen, who) {
  return !Object.values(choicesOn(screen, who)).includes(undefined);
}

function answeredBy(who) {
  return screens.filter((screen) => isAnswered(screen, who));
}

function nameOf(who) {
  return store.get(["name", who]);
}

function welcome() {
  rater = drawn = undefined;
  const known = store.paths().filter(([kind]) => kind === "name").map(([, who]) => who).sort();
  part("known").replaceChildren(...known.map((who) => element("button",
    { onclick: () => begin(nameOf(who)) },
    "I am ", element("bdi", {}, nameOf(who)), " (" + answeredBy(who).length + " of " + screens.length + " answered)",
  )));
  part("welcome").reset();
  part("welcome").hidden = false;
  part("instructions").open = true;
  part("work").hidden = true;
  part("name").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function begin(name) {
  part("known").replaceChildren();
  rater = name.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
  store.set(["name", rater], nameOf(rater) ?? name);
  order = shuffled(screens, rater);
  part("welcome").hidden = true;
  part("instructions").open = false;
  part("work").hidden = false;
  const unanswered = order.findIndex((screen) => !isAnswered(screen, rater));
  show(unanswered < 0 ? order.length : unanswered);
}

function show(position) {
  at = Math.max(position, 0);
  draw();
  scrollTo(0, 0);
  focusScreen();
}

// A control that kept the focus would take the Enter that is meant to go on.
function focusScreen() {
  part("screen").focus({ preventScroll: true });
}

function draw() {
  const screen = order[at];
  part("screen").replaceChildren();
  drawn = screen && drawScreen(part("screen"), study, screen, rater, choicesOn(screen, rater), (question, value) => {
    store.set(["answer", rater, screen.id, question], value);
    hasUnsaved = true;
    update();
  });
  part("done").hidden = Boolean(screen);
  update();
}

function update() {
  const answered = answeredBy(rater).length;
  Object.assign(part("progress"), { max: order.length, value: answered });
  part("status").replaceChildren(element("bdi", {}, nameOf(rater)), ": " + answered + " of " + order.length + " answered");
  part("back").disabled = at === 0;
  part("next").disabled = at === order.length;
  part("save").disabled = answered === 0;
  part("save").classList.toggle("main", at === order.length);
  part("storage").hidden = store.keepsAll();
  part("unanswered").hidden = true;
}

function next() {
  if (!drawn) return;
  if (isAnswered(order[at], rater)) return show(at + 1);
  part("unanswered").hidden = false;
  drawn.showUnanswered();
}

function save() {
  // With this mark, the tally can point out one name that comes from two browsers.
  if (!store.get(["browser"])) store.set(["browser"], Math.random().toString(36).slice(2, 10).padEnd(8, "0"));
  const answers = Object.fromEntries(answeredBy(rater).map((screen) => [screen.id, choicesOn(screen, rater)]));
  const text = savedAs(study, nameOf(rater) + "#" + store.get(["browser"]), answers);
  const download = "answers-" + study.id + "-" + nameOf(rater).replace(/[^\p{L}\p{M}\p{N}]+/gu, "-") + ".json";
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "application/json" })), download }).click();
  part("status").append(", and saved");
  hasUnsaved = false;
}

part("welcome").onsubmit = (event) => {
  event.preventDefault();
  begin(part("name").value.trim());
};
part("next").onclick = next;
part("back").onclick = () => show(at - 1);
part("save").onclick = save;
part("leave").onclick = welcome;
document.onclick = (event) => {
  if (rater && event.target.closest("button, summary")) focusScreen();
};
document.onkeydown = (event) => {
  if (!rater || !isPlainKey(event)) return;
  if (event.key === "Enter" && !event.target.matches("button, summary")) next();
  else if (event.key === "Backspace") show(at - 1);
  else if (drawn?.press(event.key)) focusScreen();
};
// Another tab has answered.
window.onstorage = () => rater && draw();
window.onbeforeunload = (event) => {
  if (hasUnsaved && !store.keepsAll()) event.preventDefault();
};

welcome();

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

function knownRaters() {
  return store.paths().filter(([kind]) => kind === "name").map(([, who]) => who).sort();
}

// Names that the tally takes for one are one here too. Going through capitals makes "ß" and "ss" alike.
function raterCalled(name) {
  const visible = name.replace(/[\u200b\ufeff]/g, "").normalize("NFKC");
  return visible.toUpperCase().toLowerCase().replace(/\s+/g, " ").trim();
}

function welcome() {
  rater = drawn = undefined;
  part("known").replaceChildren(...knownRaters().map((who) => element("button",
    { onclick: () => begin(who) },
    "I am ", element("bdi", {}, nameOf(who)), " (" + answeredBy(who).length + " of " + screens.length + " answered)",
  )));
  part("taken").hidden = true;
  part("welcome").reset();
  part("welcome").hidden = false;
  part("instructions").open = true;
  part("work").hidden = true;
  part("name").focus({ preventScroll: true });
  scrollTo(0, 0);
}

function signIn(name) {
  const who = raterCalled(name);
  if (nameOf(who) === undefined) {
    store.set(["name", who], name);
    begin(who);
    return;
  }
  part("holder").textContent = nameOf(who);
  part("me").onclick = () => begin(who);
  part("taken").hidden = false;
  part("taken").scrollIntoView({ block: "nearest" });
}

function chooseAnotherName() {
  part("taken").hidden = true;
  part("welcome").reset();
  part("name").focus();
}

function begin(who) {
  rater = who;
  part("known").replaceChildren();
  order = shuffled(screens, rater);
  part("welcome").hidden = true;
  part("work").hidden = false;
  const unanswered = order.findIndex((screen) => !isAnswered(screen, rater));
  show(unanswered < 0 ? order.length : unanswered);
}

function show(position) {
  at = Math.max(position, 0);
  part("instructions").open = false;
  draw();
  scrollTo(0, 0);
  focusScreen();
  // Texts are to be read from their start, but a pinned picture stays in view.
  if (drawn?.hasPinnedPicture()) drawn.showUnanswered();
}

// A control that kept the focus would take the Enter that is meant to go on.
function focusScreen() {
  part("screen").focus({ preventScroll: true });
}

function draw() {
  const screen = order[at];
  part("screen").replaceChildren();
  drawn = screen && drawScreen(part("screen"), part("footer"), screen, questionsOf(study, screen, rater), (question, value) => {
    store.set(["answer", rater, screen.id, question], value);
    hasUnsaved = true;
    update();
  });
  part("done").hidden = Boolean(screen);
  showStored();
}

function showStored() {
  drawn?.showChoices(choicesOn(order[at], rater));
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
  const signature = nameOf(rater) + "#" + store.get(["browser"]);
  const text = JSON.stringify({ study: study.id, rater: signature, saved: new Date().toISOString(), answers });
  const download = "answers-" + study.id + "-" + nameOf(rater).replace(/[^\p{L}\p{M}\p{N}]+/gu, "-") + ".json";
  element("a", { href: URL.createObjectURL(new Blob([text], { type: "application/json" })), download }).click();
  part("status").append(", and saved");
  hasUnsaved = false;
}

function isPlainKey(event) {
  return !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
}

part("welcome").onsubmit = (event) => {
  event.preventDefault();
  signIn(part("name").value.trim());
};
part("name").oninput = () => (part("taken").hidden = true);
part("not-me").onclick = chooseAnotherName;
part("next").onclick = next;
part("back").onclick = () => show(at - 1);
part("save").onclick = save;
part("leave").onclick = welcome;
// Tab has left the questions, so the mark is back on the first open one.
part("footer").addEventListener("focusin", (event) => {
  if (event.target.matches(":focus-visible")) drawn?.showUnanswered();
});
document.onclick = (event) => {
  if (rater && event.target.closest("button, summary")) focusScreen();
};
document.onkeydown = (event) => {
  if (!rater || !isPlainKey(event)) return;
  if (event.key === "Enter" && !event.target.matches("button, summary")) next();
  else if (event.key === "Backspace") show(at - 1);
  else if (drawn?.press(event.key)) focusScreen();
};
window.onbeforeunload = (event) => {
  if (hasUnsaved && !store.keepsAll()) event.preventDefault();
};

whenStorageIsReady(() => {
  // Another tab has answered.
  window.onstorage = () => rater && showStored();
  welcome();
});

// The offline page: who is rating, which screen they are on, and keeping their answers.

const { study, screens } = JSON.parse(document.getElementById("content").textContent);
const part = (id) => document.getElementById(id);
const storageKey = "unshortcut-study-" + study.id;
let kept = { current: null, raters: [] };
let rater, order, pressDigit;

function keep() {
  try {
    localStorage.setItem(storageKey, JSON.stringify(kept));
  } catch {
    part("storage").hidden = false;
  }
}

function finished() {
  return order.filter((screen) => isAnswered(study, screen, rater.answers[screen.id]));
}

function begin(name) {
  rater = kept.raters.find((each) => each.name === name);
  if (!rater) {
    // Two people may give one name, on two machines.
    rater = { name, id: name + "#" + Math.random().toString(36).slice(2, 10), at: 0, answers: {} };
    kept.raters.push(rater);
  }
  kept.current = name;
  order = shuffled(screens, rater.id);
  part("welcome").hidden = true;
  part("instructions").open = false;
  part("work").hidden = false;
  show(rater.at);
}

function show(at) {
  rater.at = Math.min(Math.max(at, 0), order.length);
  const screen = order[rater.at];
  part("screen").replaceChildren();
  pressDigit = screen && drawScreen(part("screen"), study, screen, rater.id, rater.answers[screen.id] ??= {}, update);
  part("done").hidden = Boolean(screen);
  part("unanswered").hidden = true;
  document.activeElement.blur();
  scrollTo(0, 0);
  update();
}

function update() {
  Object.assign(part("progress"), { max: order.length, value: finished().length });
  part("status").textContent = rater.name + ": " + finished().length + " of " + order.length + " answered";
  part("back").disabled = rater.at === 0;
  part("next").disabled = rater.at === order.length;
  keep();
}

function next() {
  const screen = order[rater.at];
  if (screen && isAnswered(study, screen, rater.answers[screen.id])) show(rater.at + 1);
  else part("unanswered").hidden = !screen;
}

function save() {
  const answers = Object.fromEntries(finished().map((screen) => [screen.id, rater.answers[screen.id]]));
  const file = new Blob([savedAs(study, rater.id, answers)], { type: "application/json" });
  const download = "answers-" + study.id + "-" + rater.name.replace(/[^\p{L}\p{N}]+/gu, "-") + ".json";
  element("a", { href: URL.createObjectURL(file), download }).click();
}

part("welcome").onsubmit = (event) => {
  event.preventDefault();
  begin(part("name").value.trim());
};
part("next").onclick = next;
part("back").onclick = () => show(rater.at - 1);
part("save").onclick = save;
part("leave").onclick = () => {
  kept.current = null;
  keep();
  location.reload();
};
document.onkeydown = (event) => {
  if (!rater || !isPlainKey(event)) return;
  if (/^[1-9]$/.test(event.key)) pressDigit?.(Number(event.key));
  else if (event.key === "Enter" && !event.target.matches("button, summary")) next();
  else if (event.key === "Backspace") show(rater.at - 1);
};

try {
  kept = JSON.parse(localStorage.getItem(storageKey)) || kept;
} catch {
  part("storage").hidden = false;
}
if (kept.current !== null) begin(kept.current);

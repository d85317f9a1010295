// Adds keys and a cursor to the pages, and follows links and forms without a reload.
// The server renders everything. An element with data-key is what that key presses.

const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const TEXT_FIELD = "input:not([type=checkbox])";
const controlFor = (key) => all("[data-key]").find((element) => element.dataset.key === key);
const QUIET_MS = 1500; // A change that takes longer shows its progress.
const POLL_MS = 250;
const UNREACHABLE = "The review does not answer. Start it again, and open the address that it prints.";

let isBusy = false;
let waitingKeys = []; // Typed while an answer was on its way.
let poll;
let shownAddress = location.href;

// Talking to the server

async function request(address, options) {
  const response = await fetch(address, options);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { page, address: response.url, status: response.status };
}

async function busyWith(work) {
  isBusy = true;
  clearTimeout(poll);
  document.documentElement.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    console.error(error);
    complain(Object.assign(document.createElement("p"), { id: "problem", textContent: UNREACHABLE }));
  }
  isBusy = false;
  document.documentElement.ariaBusy = null;
  while (waitingKeys.length && !isBusy) replay(waitingKeys.shift());
}

function complain(problem) {
  // Whoever had begun to type in a field goes on typing, and that must not be taken for commands.
  const typedIn = waitingKeys.findLast((key) => controlFor(key)?.matches(TEXT_FIELD));
  if (typedIn) controlFor(typedIn).focus();
  waitingKeys = [];
  one("#notice").replaceChildren(problem);
}

function show({ page, address }, addsToHistory) {
  const notice = one("#notice"); // It stays, so that screen readers announce what it gains.
  const fresh = page.querySelector("#notice");
  notice.replaceChildren(...fresh.childNodes);
  fresh.replaceWith(notice);
  document.title = page.title;
  document.body.replaceChildren(...page.body.childNodes);
  const plain = new URL(address);
  plain.searchParams.delete("done");
  if (addsToHistory) {
    history.pushState(null, "", plain);
    scrollTo(0, 0);
  } else {
    history.replaceState(null, "", plain);
  }
  begin();
}

function go(address, addsToHistory = true) {
  return busyWith(async () => show(await request(address), addsToHistory));
}

async function post(address, body) {
  const isAudit = address.includes("/audit?");
  const quietUntil = performance.now() + (isAudit ? 0 : QUIET_MS);
  let answer = await request(address, { method: "POST", body });
  while (answer.page.querySelector("[data-running]") && performance.now() < quietUntil) {
    answer = await request(answer.address);
  }
  const question = answer.page.querySelector("#question");
  const problem = answer.page.querySelector("#problem");
  if (question) {
    waitingKeys = []; // Nobody answers a question that they have not seen.
    one("#notice").replaceChildren();
    question.open = false;
    question.addEventListener("close", () => question.remove());
    document.body.append(question);
    question.showModal();
  } else if (problem) {
    if (answer.status === 409) {
      show(await request(location.href), false);
      for (const field of all(".toolbar [name=note]")) field.value = body.get("note") ?? "";
    }
    complain(problem);
  } else {
    if (answer.page.querySelector("[data-running]")) waitingKeys = [];
    show(answer, isAudit);
  }
  const isSettled = !question && answer.status !== 422; // Otherwise it can be tried again.
  if (isSettled && body.has("decision")) forgetStep(body.get("decision"));
}

// Undoing, one step after another. Each tab has its own steps.

const steps = () => JSON.parse(sessionStorage.steps ?? "[]");

function rememberStep() {
  const decisions = all("#notice [name=decision]").map((field) => field.value);
  if (decisions.length) sessionStorage.steps = JSON.stringify([...steps(), decisions]);
}

function forgetStep(decision) {
  sessionStorage.steps = JSON.stringify(steps().filter((step) => !step.includes(decision)));
}

function undo() {
  const body = new URLSearchParams(new FormData(one("#undo")));
  for (const decision of steps().at(-1) ?? []) body.append("decision", decision);
  if (body.has("decision")) submit(one("#undo").action, body);
}

function submit(address, body) {
  return busyWith(() => post(address, body));
}

// The cursor

const rows = () => (one("[data-key=j]") ? [] : all(".rows tbody tr"));
const cursor = () => one(".rows tr[aria-current]");

function moveCursor(row) {
  if (row.dataset.finding) busyWith(() => showEvidence(row));
  else mark(row);
}

function mark(row) {
  if (cursor()) cursor().ariaCurrent = null;
  row.ariaCurrent = "true";
  one("#notice").replaceChildren();
  reveal(row);
}

function reveal(row) {
  const pinned = one(".pinned");
  const isStuck = pinned && getComputedStyle(pinned).position === "sticky";
  document.documentElement.style.setProperty("--pinned", `${isStuck ? pinned.offsetHeight : 0}px`);
  (row.querySelector("[data-row]") ?? row.querySelector("button"))?.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

async function showEvidence(row) {
  const { page } = await request(row.dataset.evidence);
  if (page.querySelector("#problem")) return complain(page.querySelector("#problem"));
  one("#evidence").replaceWith(page.querySelector("#evidence"));
  if (one("#decide")) {
    one("[name=current]").value = row.dataset.finding;
    one("[name=value]").value = "";
  }
  const address = new URL(location);
  address.searchParams.set("finding", row.dataset.finding);
  history.replaceState(null, "", address);
  shownAddress = location.href;
  describeScope();
  mark(row);
  awaitPicture();
}

async function awaitPicture() {
  const placeholder = one("[data-later]");
  const answer = placeholder && (await request(placeholder.dataset.later).catch(() => null));
  const picture = answer?.page.querySelector("#problem, #evidence > :last-child");
  if (picture) placeholder.replaceWith(picture);
}

function step(by) {
  const next = rows()[rows().indexOf(cursor()) + by];
  if (next) moveCursor(next);
  else if (cursor()) one(`.pager [rel=${by > 0 ? "next" : "prev"}]`)?.click();
}

function describeScope() {
  const ticked = all("[name=ticked]:checked").length;
  const isWhole = one("[name=whole]")?.checked;
  if (one("#scope")) {
    one("#scope").textContent = isWhole ? "For all of them" : ticked ? `For ${ticked} ticked` : "For this one";
  }
  const fitting = one("#evidence")?.dataset.moves.split(" ") ?? [];
  for (const button of all("[name=move]")) {
    button.classList.toggle("idle", !isWhole && !ticked && !fitting.includes(button.value));
  }
}

// Keys and clicks

function press(key) {
  const control = controlFor(key);
  if (control?.matches(TEXT_FIELD)) {
    if (key === "e" && !control.value) control.value = one("#evidence").dataset.draft;
    control.focus();
    control.select();
  } else if (control) control.click();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key === "x") cursor()?.querySelector("[name=ticked]")?.click();
  else if (key === "u") undo();
  else if (key === "Enter") cursor()?.querySelector("[data-row]")?.click();
  else return false;
  return true;
}

function pressInField(field, key) {
  if (key === "Enter" && field.name === "value") {
    one("[name=move][value=set]").click();
  } else if (key === "Enter" && field.name === "search") {
    field.form.requestSubmit();
  } else if (key === "Escape" || (key === "Enter" && field.name === "note")) {
    field.blur();
    if (cursor()) reveal(cursor());
  } else {
    return false;
  }
  return true;
}

function replay(key) {
  const field = document.activeElement;
  if (!field.matches(TEXT_FIELD)) return press(key);
  const { selectionStart: start, selectionEnd: end } = field;
  if (key === "Backspace") field.setRangeText("", start < end ? start : Math.max(0, start - 1), end, "end");
  else if (key.length === 1) field.setRangeText(key, start, end, "end");
  else pressInField(field, key);
}

document.addEventListener("keydown", (event) => {
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isShortcut || event.isComposing || one("dialog[open]")) return;
  if (!isBusy && event.target.matches(`${TEXT_FIELD}, select`)) {
    if (pressInField(event.target, event.key)) event.preventDefault();
    return;
  }
  const arrows = rows().length ? { ArrowDown: "j", ArrowUp: "k" } : {};
  const key = arrows[event.key] ?? event.key;
  const isMove = key === "j" || key === "k";
  if (key.length > 1 && !["Enter", "Escape", "Backspace"].includes(key)) return;
  if (event.repeat && (isBusy || !isMove)) return event.preventDefault(); // A held key decides once.
  if (isBusy) {
    event.preventDefault();
    waitingKeys.push(key);
  } else if (!(key === "Enter" && event.target.matches("a, button, summary")) && press(key)) {
    event.preventDefault();
  }
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([download])");
  const row = event.target.closest(".findings tbody tr");
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (link) {
    event.preventDefault();
    if (!isBusy) go(link.href);
  } else if (event.target.closest("[data-opens]")) {
    one("#keys").showModal();
  } else if (row && row !== cursor() && !isBusy) {
    moveCursor(row);
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-ticks-all]")) {
    for (const box of all("[name=ticked]")) box.checked = target.checked;
  }
  if (target.matches(".filters :is(select, [type=checkbox])")) target.form.requestSubmit();
  describeScope();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if ((event.submitter?.formMethod || form.method) === "dialog") return;
  event.preventDefault();
  if (isBusy) return;
  const fields = [...new FormData(form, event.submitter)];
  if (form.method === "post") {
    form.closest("dialog")?.remove();
    return submit(form.action, new URLSearchParams(fields));
  }
  const focused = document.activeElement.matches("select, [type=checkbox]") && document.activeElement.name;
  await go(`${form.action}?${new URLSearchParams(fields.filter(([, value]) => value))}`);
  if (focused) one(`.filters [name=${focused}]`).focus();
});

addEventListener("popstate", () => {
  if (location.href !== shownAddress) go(location.href, false);
});

function begin() {
  shownAddress = location.href;
  rememberStep();
  awaitPicture();
  describeScope();
  if (!cursor() && rows().length) rows()[0].ariaCurrent = "true";
  if (cursor()) reveal(cursor());
  else one("main").focus({ preventScroll: true });
  if (one("[data-running]")) poll = setTimeout(followProgress, POLL_MS);
}

async function followProgress() {
  const address = location.href;
  const answer = await request(address).catch(() => null);
  if (isBusy || location.href !== address) return; // The reviewer has gone on.
  if (answer) show(answer, false);
  else go(address, false);
}

begin();

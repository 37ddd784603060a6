// Follows links and sends forms without reloading, one after another, so that fast typing loses and reorders nothing.
"use strict";

const tab = Math.random().toString(36).slice(2);
const byId = (id) => document.getElementById(id);
const isField = (element) => element?.matches?.("input:not([type=hidden])");
let queue = Promise.resolve();
let waiting = 0;
let unsavedField = null;

function tell(message) {
  byId("message").textContent = message;
  byId("message").hidden = !message;
}

// After a failure the keys typed ahead are dropped: they were meant for a page that did not come.
let failures = 0;
function enqueue(task) {
  const before = failures;
  document.body.dataset.busy = ++waiting;
  queue = queue
    .then(() => before === failures && task())
    .catch((error) => {
      failures++;
      tell(error instanceof TypeError ? "Not saved: mlgrade review does not answer. Is it still running?" : error.message);
    })
    .finally(() => (document.body.dataset.busy = --waiting));
}

async function get(address, options = {}) {
  const response = await fetch(address, { ...options, headers: { "X-Mlgrade": tab, ...options.headers } });
  const text = await response.text();
  if (!response.ok) throw Object.assign(new Error(text), { status: response.status });
  return { page: new DOMParser().parseFromString(text, "text/html"), response };
}

async function prefetch() {
  const next = byId("work")?.dataset.next;
  if (!next) return;
  const { page } = await get(next, { headers: { "X-Prefetch": "1" } });
  const sheets = [...document.querySelectorAll("img.sheet")];
  const first = Math.max(0, sheets.findIndex((sheet) => sheet.getBoundingClientRect().bottom > 0));
  for (const sheet of [...page.querySelectorAll("img.sheet")].slice(first, first + 2)) {
    new Image().src = sheet.getAttribute("src");
  }
}

function show(page, keepsWork) {
  const [work, newWork] = [byId("work"), page.getElementById("work")];
  unsavedField = null;
  byId("top").replaceWith(page.getElementById("top"));
  if (keepsWork && work && work.dataset.of === newWork?.dataset.of) {
    byId("panel").replaceWith(page.getElementById("panel"));
  } else {
    // In a PDF, the next student's answer is likely at the same place.
    const place = work?.dataset.keepsPlace && work.dataset.keepsPlace === newWork?.dataset.keepsPlace ? work.scrollTop : 0;
    const scrolled = keepsWork && !page.getElementById("written") ? byId("main").scrollTop : 0;
    byId("main").replaceWith(page.getElementById("main"));
    byId("main").scrollTop = scrolled;
    if (newWork) newWork.scrollTop = place;
    prefetch().catch(() => {});
  }
  byId("work")?.focus();
}

async function visit(address, isNew = true) {
  await saveField();
  const { page, response } = await get(address);
  show(page, false);
  history[isNew ? "pushState" : "replaceState"](null, "", response.url);
  tell("");
}

async function send(formId, button, isQuiet = false) {
  if (formId !== unsavedField?.form.id) await saveField();
  const form = byId(formId);
  const body = new URLSearchParams(new FormData(form));
  if (button?.name) body.set(button.name, button.value);
  const field = unsavedField;
  unsavedField = null;
  try {
    const { page, response } = await get(form.getAttribute("action"), { method: "POST", body });
    tell("");
    if (isQuiet) {
      for (const old of document.querySelectorAll("[data-live]")) old.replaceWith(page.getElementById(old.id) ?? old);
      return;
    }
    const isSamePage = new URL(response.url).pathname === location.pathname;
    show(page, true);
    if (response.redirected && !isSamePage) history.pushState(null, "", response.url);
  } catch (error) {
    if (error.status === 409) await visit(location.href, false);
    else unsavedField = field;
    throw error;
  }
}

async function saveField() {
  if (unsavedField) await send(unsavedField.form.id, null, true);
}

function activate(element) {
  if (isField(element)) return element.focus(), element.select();
  if (element.id === "names") {
    const isHidden = document.cookie.includes("mlgrade-hide-names=1");
    document.cookie = `mlgrade-hide-names=${isHidden ? 0 : 1}; path=/; samesite=lax; max-age=31536000`;
    return visit(location.href, false);
  }
  return element.form ? send(element.form.id, element) : visit(element.href);
}

// A key that was typed ahead may by now belong in a field.
function press(key) {
  const field = document.activeElement;
  if (!isField(field)) {
    const element = [...document.querySelectorAll("[data-key]")].find((one) => one.dataset.key.split(" ").includes(key));
    return element && activate(element);
  }
  if (key === "Enter") return send(field.form.id, [...field.form.elements].find((one) => one.matches("button")));
  if (key === "Escape") return byId("work")?.focus();
  if (key === "Tab") return [...field.form.elements].filter(isField).find((one) => field.compareDocumentPosition(one) & 4)?.focus();
  if (key === "Backspace") field.value = field.value.slice(0, -1);
  else if (key.length === 1) field.setRangeText(key, field.selectionStart, field.selectionEnd, "end");
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

let typedAhead = 0;
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isOurs = typedAhead
    ? event.key.length === 1 || /^(Enter|Escape|Tab|Backspace|ArrowLeft|ArrowRight)$/.test(event.key)
    : isField(event.target)
      ? /^(Enter|Escape)$/.test(event.key)
      : /^(\w|ArrowLeft|ArrowRight)$/.test(event.key) || (event.key === "Enter" && !event.target.matches("a, button, summary"));
  if (!isOurs) return;
  event.preventDefault();
  if (event.repeat && event.key === "Enter") return; // holding it down would give full marks unseen
  typedAhead++;
  enqueue(() => press(event.key));
  queue = queue.finally(() => typedAhead--);
});

document.addEventListener("click", (event) => {
  const element = event.target.closest("a[href]:not([download], [target]), button");
  if (!element || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (event.detail < 2 && (element.form?.reportValidity() ?? true)) enqueue(() => activate(element));
});

let timer;
document.addEventListener("input", (event) => {
  if (!event.target.form?.hasAttribute("data-saves-itself")) return;
  unsavedField = event.target;
  clearTimeout(timer);
  timer = setTimeout(() => enqueue(saveField), 500);
});

window.addEventListener("popstate", () => enqueue(() => visit(location.href, false)));
window.addEventListener("beforeunload", (event) => (waiting || unsavedField) && event.preventDefault());
document.body.dataset.busy = 0;
byId("work")?.focus();
prefetch().catch(() => {});

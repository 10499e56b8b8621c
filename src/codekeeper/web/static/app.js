// Conveniences for every page. Each page works without them.

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// The server acts once on a form that comes twice. But a second click would cancel the first one's redirect midway.
const DOUBLE_CLICK_MS = 1000;
let last = {};
addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  const sent = { button: event.submitter ?? event.target, once: event.target.elements.once?.value, at: event.timeStamp };
  if (sent.once && sent.button === last.button && sent.once === last.once && sent.at - last.at < DOUBLE_CLICK_MS) event.preventDefault();
  else last = sent;
});

// A refused form is shown on its own page, so that is where a reload or Back should lead.
if (document.body.dataset.url) history.replaceState(null, "", document.body.dataset.url);

// Writing a third text for a clash chooses it. Caught on its way down, so that the draft has the choice.
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-chooses]")) target.parentElement.querySelector("[type=radio]").checked = true;
}, true);

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const text = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(text);
  // There is no clipboard over plain HTTP, except on loopback.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  const label = button.querySelector("span");
  label.textContent = "Copied";
  setTimeout(() => (label.textContent = "Copy"), 1500);
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const withModifier = event.ctrlKey || event.metaKey;
  if (withModifier && key === "Enter" && target.form) {
    // As Enter does in a field: with the first button, whose name and value may be the form's decision.
    event.preventDefault();
    return target.form.requestSubmit(target.type === "submit" ? target : target.form.querySelector("button:not([type])"));
  }
  if (withModifier || event.altKey || target.matches("input, textarea, select")) return;
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});

for (const time of document.querySelectorAll("time")) time.title = new Date(time.dateTime).toLocaleString();

for (const tab of document.querySelectorAll(".tabs [aria-current]")) {
  const tabs = tab.parentElement;
  tabs.scrollLeft = tab.offsetLeft - (tabs.clientWidth - tab.clientWidth) / 2;
}

// Makes a <details class="menu"> behave as a menu does. It opens and shuts without this too.

const openMenus = () => document.querySelectorAll(".menu[open]");

document.addEventListener("click", ({ target }) => {
  for (const menu of openMenus()) menu.open = menu.contains(target);
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  for (const menu of openMenus()) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

for (const menu of document.querySelectorAll(".menu")) {
  menu.addEventListener("toggle", () => menu.open && menu.querySelector("input:not([type])")?.focus());
}

for (const filter of document.querySelectorAll("[data-filter]")) {
  const links = [...filter.closest(".menu").querySelectorAll("a")];
  filter.addEventListener("input", () => {
    for (const link of links) link.hidden = !link.textContent.toLowerCase().includes(filter.value.trim().toLowerCase());
  });
  // Enter takes the list's best match. With none, what was typed may be a commit.
  filter.form.addEventListener("submit", (event) => {
    const best = links.find((link) => link.textContent === filter.value.trim()) ?? links.find((link) => !link.hidden);
    if (!best) return;
    event.preventDefault();
    best.click();
  });
}

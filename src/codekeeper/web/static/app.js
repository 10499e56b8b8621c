// Conveniences for every page. Each page works without them.

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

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
  if (withModifier && key === "Enter" && target.form) return target.form.requestSubmit();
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

document.querySelector("[data-filter]")?.addEventListener("input", ({ target }) => {
  const wanted = target.value.toLowerCase();
  for (const link of target.closest(".menu").querySelectorAll("a")) {
    link.hidden = !link.textContent.toLowerCase().includes(wanted);
  }
});

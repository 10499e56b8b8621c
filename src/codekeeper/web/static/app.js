// Conveniences for every page. Each page works without them.

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit]")) target.form.requestSubmit();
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

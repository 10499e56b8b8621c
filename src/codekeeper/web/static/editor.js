// Asks before a page with unsaved text is left.

const { form } = document.querySelector(".editor");

form.addEventListener("input", () => form.toggleAttribute("data-unsaved", true));
form.addEventListener("submit", () => form.removeAttribute("data-unsaved"));
addEventListener("beforeunload", (event) => {
  if (form.hasAttribute("data-unsaved")) event.preventDefault();
});

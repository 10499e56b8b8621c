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

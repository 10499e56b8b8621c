// Links to a line or a range of lines, and the form for a note beside its line.

const form = document.getElementById("new-note");
const home = form?.parentElement;
const slot = Object.assign(document.createElement("div"), { className: "beside" });
const numberOf = (line) => Number(line.id.slice(1));

function chosenRange() {
  const [, first, last = first] = location.hash.match(/^#L(\d+)(?:-L(\d+))?$/) ?? [];
  return [Number(first), Number(last)];
}

function markChosen() {
  const [first, last] = chosenRange();
  for (const line of document.querySelectorAll(".line[id]")) {
    line.classList.toggle("chosen", first <= numberOf(line) && numberOf(line) <= last);
  }
}

function choose(number, extend) {
  const from = (extend && chosenRange()[0]) || number;
  const [first, last] = [Math.min(from, number), Math.max(from, number)];
  history.replaceState(null, "", first === last ? `#L${first}` : `#L${first}-L${last}`);
  markChosen();
}

function openNote(line) {
  line.after(slot);
  slot.append(form);
  form.elements.line.value = numberOf(line);
  form.elements.line.dispatchEvent(new Event("input", { bubbles: true }));
  form.querySelector("[type=reset]").hidden = false;
  form.elements.text.focus();
}

// A draft's line is one of the version that it began from. A line that is chosen now is one of this page's.
const useThisVersion = () => (form.elements.version.value = form.dataset.version);
form?.elements.line.addEventListener("input", useThisVersion);

form?.querySelector("[type=reset]").addEventListener("click", (event) => {
  if (form.elements.text.value.trim() && !confirm("Discard what you typed?")) event.preventDefault();
});

form?.addEventListener("reset", () => {
  useThisVersion();
  home.append(form);
  slot.remove();
  form.querySelector("[type=reset]").hidden = true;
});

document.addEventListener("click", (event) => {
  const link = event.target.closest(".line > a");
  if (!link) return;
  event.preventDefault();
  if (link.matches(".add-note")) openNote(link.parentElement);
  else choose(numberOf(link.parentElement), event.shiftKey);
});

const wanted = new URLSearchParams(location.search).get("line");
if (wanted && !location.hash) choose(Number(wanted), false);
addEventListener("hashchange", markChosen);
markChosen();
document.querySelector(".chosen")?.scrollIntoView({ block: "center" });

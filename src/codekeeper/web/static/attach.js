// A picture or another file that is pasted or dropped into the editor is stored beside the page, and linked at the caret.

const form = document.querySelector("form[action='/files/attach']");
const editor = document.querySelector("textarea.editor");
const status = form.querySelector("output");

async function stored(file) {
  const body = new FormData(form);
  body.delete("once");
  body.set("files", file);
  // A new page has its name in the editor's own form.
  if (editor.form.elements.name) body.set("name", editor.form.elements.name.value);
  if (!body.get("name").trim()) throw new Error("Give the file a name first: attachments are stored beside it.");
  const response = await fetch(form.action, { method: "POST", body });
  const reply = await response.text();
  // A new page may yet get another folder, and its attachments then go along.
  const { attached } = editor.form.elements;
  if (response.ok && attached) attached.value += ` ${response.headers.get("X-Attached")}`;
  if (response.ok) return reply;
  const page = new DOMParser().parseFromString(reply, "text/html");
  throw new Error(page.querySelector("[role=alert]")?.textContent ?? page.title);
}

// Until the person has been in the text, its caret is wherever the browser put it.
let hasCaret = document.activeElement === editor;
editor.addEventListener("focus", () => (hasCaret = true));

function insert(link) {
  let text = link;
  if (!hasCaret) {
    editor.setSelectionRange(editor.value.length, editor.value.length);
    // A blank line keeps it out of a list, a quote or a table that ends the text.
    const lineEnds = editor.value ? editor.value.slice(-2).match(/\n*$/)[0].length : 2;
    text = `${"\n".repeat(2 - lineEnds)}${link}\n`;
  }
  editor.focus();
  // Only execCommand keeps the browser's undo.
  if (document.execCommand("insertText", false, text)) return;
  editor.setRangeText(text, editor.selectionStart, editor.selectionEnd, "end");
  editor.dispatchEvent(new Event("input", { bubbles: true }));
}

let pending = 0;

async function attach(files) {
  const problems = [];
  pending += 1;
  for (const [index, file] of files.entries()) {
    status.textContent = `Attaching ${file.name}…`;
    try {
      insert((index ? "\n" : "") + (await stored(file)));
    } catch (error) {
      problems.push(`${file.name} was not attached. ${error.message}`);
    }
  }
  pending -= 1;
  status.textContent = problems.join(" ");
}

editor.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Office programs put a picture of a copied text beside the text.
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach([...files]);
});

editor.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
editor.addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  attach([...event.dataTransfer.files]);
});

// Saving now would leave the link out.
editor.form.addEventListener("submit", (event) => pending && event.preventDefault());

form.addEventListener("submit", (event) => {
  event.preventDefault();
  form.elements.files.click();
});
form.elements.files.addEventListener("change", ({ target }) => {
  attach([...target.files]);
  target.value = "";
});
form.hidden = false;

// Keeps what is typed in any form in this browser, until the server says that it is saved.
//
// A draft holds the hidden fields too, so it stays with the version that it began from. It is stored under the form's
// `once`, which changes with every keystroke: two tabs never overwrite each other, and a draft that is sent again after
// its reply was lost acts once.

const { user, saved, refused } = document.body.dataset;
const PREFIX = "draft ";
const OF_THE_PAGE = ["csrf", "back", "sha256", "shows_clashes"];
const TYPED = "textarea:not([readonly]), input:not([type])";

const keyOf = (once) => `${PREFIX}${user} ${once}`;
const nameOf = (form) => `${form.getAttribute("action")} ${form.elements.page?.value ?? ""}`;
const newOnce = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => (256 + byte).toString(16).slice(1)).join("");
const forms = [...document.querySelectorAll("form[method=post]:not([data-no-draft])")].filter(
  (form) => user && form.querySelector(TYPED) && !form.querySelector("[type=password], [type=file]"),
);
// Forms that are unsaved whatever is typed next, and those whose draft the browser would not store.
const resumed = new Set();
const unstored = new Set();

// A browser may refuse storage altogether.
function attempt(step) {
  try {
    return step(localStorage) ?? true;
  } catch {
    return false;
  }
}

// It outlives a reload, and no other tab has it.
const tab = attempt(() => (sessionStorage.tab ??= newOnce())) || "";
// Two tabs of such a form make two things, so neither takes over the other's draft.
const mayResume = (form, draft) => nameOf(form) === draft.name && (draft.tab === tab || !form.matches("[data-draft-per-tab]"));

const allKeys = () => (attempt(Object.keys) || []).filter((key) => key.startsWith(PREFIX));
const forget = (key) => attempt((storage) => storage.removeItem(key));
const drafts = () => allKeys().map((key) => attempt((storage) => JSON.parse(storage[key]))).filter(Boolean).sort((a, b) => b.at - a.at);
const isDirty = (form) => resumed.has(form) || [...form.querySelectorAll(TYPED)].some((field) => field.value !== field.defaultValue);

function store(form) {
  const before = form.elements.once.value;
  const once = (form.elements.once.value = newOnce());
  const fields = [...new FormData(form)].filter(([name]) => !OF_THE_PAGE.includes(name));
  const texts = [...form.querySelectorAll("textarea")].map((field) => field.name);
  const draft = { once, tab, name: nameOf(form), fields, texts, url: form.elements.back.value, title: document.title, at: Date.now() };
  const isKept = !isDirty(form) || attempt((storage) => storage.setItem(keyOf(once), JSON.stringify(draft)));
  if (isKept) forget(keyOf(before));
  else form.elements.once.value = before;
  unstored[isKept ? "delete" : "add"](form);
}

function restore(form, draft) {
  const values = Map.groupBy(draft.fields, ([name]) => name);
  for (const field of form.elements) {
    const own = values.get(field.name)?.map(([, value]) => value);
    if (field.matches("[type=radio], [type=checkbox]")) field.checked = own?.includes(field.value) ?? field.checked;
    else if (own && !field.matches("button")) field.value = own[0];
  }
  // Answers to clashes, and fields of the same form on another page.
  for (const [name, value] of draft.fields) {
    if (!form.elements[name] && (value || !name.startsWith("own-"))) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
  }
  resumed.add(form);
  form.closest("details")?.setAttribute("open", "");
}

function notice(id, draft, afterDiscard) {
  const element = document.getElementById(id).content.firstElementChild.cloneNode(true);
  element.querySelector("button").addEventListener("click", () => confirm("Discard this draft?") && afterDiscard(element));
  const link = element.querySelector("a");
  if (link) {
    const claimed = () => JSON.stringify({ ...draft, tab, at: Date.now() });
    link.addEventListener("click", () => attempt((storage) => storage[keyOf(draft.once)] && storage.setItem(keyOf(draft.once), claimed())));
    Object.assign(link, { href: draft.url, textContent: draft.title.replace(/ · CodeKeeper$/, "") });
    element.querySelector("textarea").value = draft.fields.filter(([name, value]) => value && draft.texts.includes(name)).map(([, value]) => value).join("\n\n");
  }
  return element;
}

function discard(form) {
  forget(keyOf(form.elements.once.value));
  resumed.delete(form);
  unstored.delete(form);
}

function resume() {
  for (const once of saved.split(" ")) forget(keyOf(once));
  for (const key of allKeys()) if (!key.startsWith(keyOf(""))) forget(key);
  const taken = new Set();
  const rank = (draft) => 2 * (draft.once === refused) + (draft.tab === tab);
  for (const draft of drafts().sort((a, b) => rank(b) - rank(a))) {
    const form = forms.find((each) => mayResume(each, draft) && !taken.has(each));
    if (form) {
      taken.add(form);
      restore(form, draft);
      if (draft.once === refused) continue;
      const reload = () => (discard(form), location.replace(location.pathname + location.search));
      form.prepend(notice("draft-restored", draft, reload));
    } else if (draft.texts.length) {
      const drop = (element) => (forget(keyOf(draft.once)), element.remove());
      document.getElementById("drafts")?.append(notice("draft-elsewhere", draft, drop));
    }
  }
}

if (user) resume();

for (const form of forms) {
  form.autocomplete = "off";
  form.addEventListener("input", () => store(form));
  form.addEventListener("reset", () => discard(form));
  form.querySelector("[data-cancel]")?.addEventListener("click", (event) => {
    if (!isDirty(form) || confirm("Discard what you typed?")) discard(form);
    else event.preventDefault();
  });
}

document.querySelector("form[action='/sign-out']")?.addEventListener("submit", (event) => {
  const isUnsaved = drafts().some((draft) => draft.texts.length);
  if (isUnsaved && !confirm("Signing out discards the drafts that you have not saved. Sign out?")) event.preventDefault();
  else allKeys().forEach(forget);
});

let sending = null;
document.addEventListener("submit", (event) => (sending = event.defaultPrevented ? null : event.target));
addEventListener("beforeunload", (event) => {
  if ([...unstored].some((form) => form !== sending)) event.preventDefault();
});

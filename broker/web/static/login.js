// A login can end while a page is open. The person then logs in over the page, which loses nothing.

export const PATIENCE_MS = 30_000;

let renewal = null;

export const formKey = (page = document) => page.querySelector("meta[name=csrf-token]")?.content;
export const userName = (page = document) => page.getElementById("visitor")?.textContent;

async function fetchPage(path, request) {
  const reply = await fetch(path, { ...request, signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => null);
  if (!reply || reply.status >= 500) throw new Error("the server did not answer");
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

// Resolves with a page of the new session.
function askForLogin() {
  const dialog = document.getElementById("login-again").content.firstElementChild.cloneNode(true);
  const [form, problem] = ["form", "[role=alert]"].map((part) => dialog.querySelector(part));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () => {
      dialog.remove();
      reject(Object.assign(new Error("you are no longer logged in"), { isRefused: true }));
    };
    form.elements.cancel.onclick = () => dialog.close();
    form.onsubmit = async (event) => {
      event.preventDefault();
      try {
        const page = await fetchPage("/login", { method: "POST", body: new URLSearchParams(new FormData(form)) });
        const refusal = page.querySelector("main [role=alert]");
        if (refusal || !formKey(page)) throw new Error(refusal?.textContent ?? "the server did not answer");
        resolve(page);
        dialog.close();
      } catch (error) {
        problem.textContent = error.message;
      }
    };
  });
}

async function renew() {
  let page = await fetchPage("/account"); // another tab may have logged in already
  if (userName(page) !== userName()) page = await askForLogin();
  document.querySelector("meta[name=csrf-token]").content = formKey(page);
  document.getElementById("visitor").textContent = userName(page);
  for (const field of document.getElementsByName("csrf_token")) field.value = formKey(page);
}

// Afterwards, the page holds the key of a running session.
export function renewLogin() {
  renewal ??= renew().finally(() => (renewal = null));
  return renewal;
}

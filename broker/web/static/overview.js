// Refreshes the overview, but not the header, where someone may be typing.

const REFRESH_MS = 10_000;

async function refresh() {
  const reply = await fetch(location.href);
  if (!reply.ok) return;
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  document.querySelector("main").replaceWith(fresh.querySelector("main"));
}

// While the server is away, the page keeps what it has.
setInterval(() => document.hidden || refresh().catch(() => {}), REFRESH_MS);

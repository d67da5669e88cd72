// Signs in with the token of the link that the server printed. It follows a #, so no request or Referer carries it.
function useLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname);
  const form = document.querySelector("main form");
  form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "by_link", value: "yes" }));
  form.elements.key.type = "hidden"; // Or the browser would offer to save it as a password.
  form.elements.key.value = token;
  form.submit();
}
addEventListener("hashchange", useLink);
useLink();

// A dialog takes a step in the browser's history, so that Back closes it.

let leaving = false;

export function openDialog(dialog) {
  if (!history.state?.dialog) history.pushState({ dialog: true }, "");
  dialog.showModal();
  dialog.scrollTop = 0;
}

export function closeDialog() {
  if (!history.state?.dialog) return closeAll();
  if (!leaving) history.back();
  leaving = true;
}

function closeAll() {
  leaving = false;
  document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());
}

addEventListener("popstate", closeAll);
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.addEventListener("close", () => document.querySelector("dialog[open]") || closeDialog()); // as by Esc
  dialog.querySelector(".cancel")?.addEventListener("click", closeDialog);
}

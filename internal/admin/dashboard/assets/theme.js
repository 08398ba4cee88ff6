// Follows the system's light or dark setting, unless the reader has chosen the other one.

const key = "gateway.theme";
const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = localStorage.getItem(key) ?? "";
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(key, next === system ? "" : next);
  restoreTheme();
}

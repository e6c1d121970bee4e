// Light or dark: the system's choice, until the user makes another.

const themeItem = "kiln.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

/** Sends "themechange" to the window, for what is drawn on a canvas. */
export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(themeItem) ?? systemTheme();
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (theme === systemTheme()) localStorage.removeItem(themeItem);
  else localStorage.setItem(themeItem, theme);
  applyTheme();
}

system.addEventListener("change", applyTheme);

import { Moon, Sun, SunMoon } from "lucide-react";
import { useState } from "react";
import { Button } from "../ui/Button";

const KEY = "tailrace.theme";
const THEMES = {
  system: { icon: SunMoon, next: "dark" },
  dark: { icon: Moon, next: "light" },
  light: { icon: Sun, next: "system" },
} as const;
type Name = keyof typeof THEMES;

const stored = (localStorage.getItem(KEY) ?? "system") as Name;
document.documentElement.dataset.theme = stored;

export function Theme() {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme as Name);
  const { icon, next } = THEMES[theme];

  function change() {
    localStorage.setItem(KEY, next);
    document.documentElement.dataset.theme = next;
    setTheme(next);
  }

  return <Button icon={icon} title={`Theme: ${theme}`} onClick={change} />;
}

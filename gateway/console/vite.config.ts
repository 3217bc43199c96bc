import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  base: "/console/",
  plugins: [react()],
  build: {
    outDir: "../tailrace_gateway/static",
    emptyOutDir: true,
    assetsInlineLimit: 0, // The content security policy allows no data: URL.
    cssTarget: "chrome123", // An older target would rewrite light-dark(), which the theme's switch relies on.
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    chunkSizeWarningLimit: 700,
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/admin": "http://127.0.0.1:8080" } },
});

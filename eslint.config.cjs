// `make lint` installs these modules in the tool cache and points NODE_PATH there.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-eval": "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["userspace/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "*.cjs"], languageOptions: { globals: globals.node } },
];

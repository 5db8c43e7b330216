// Prints jest's options in the form of a help text, from the types with which it parses them.
const { yargsOptions } = require(`${process.env.PROGRAMS}/npm/node_modules/jest-cli`);

console.log("-h, --help, --version");
for (const [name, { alias, type }] of Object.entries(yargsOptions)) {
  const names = [name, alias ?? []].flat();
  const variants = names.map((variant) => (variant.length === 1 ? `-${variant}` : `--${variant}`));
  console.log(variants.join(", ") + (type === "boolean" ? "" : " <value>"));
  console.log(names.map((variant) => `--no-${variant}`).join(", "));
}

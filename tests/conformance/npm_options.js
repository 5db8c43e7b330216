// Prints npm's options in the form of a help text, from the types with which it parses them.
const { definitions, shorthands } = require(
  `${process.env.PROGRAMS}/npm/node_modules/npm/node_modules/@npmcli/config/lib/definitions`,
);

const isBoolean = (name) => [definitions[name].type].flat().includes(Boolean);

for (const name of Object.keys(definitions)) {
  console.log(isBoolean(name) ? `--${name}, --no-${name}` : `--${name} <value>`);
}
for (const [shorthand, expansion] of Object.entries(shorthands)) {
  // An expansion such as `--loglevel silent` already contains its value.
  const name = expansion.at(-1).replace(/^--/, "");
  const takesValue = expansion.at(-1).startsWith("--") && name in definitions && !isBoolean(name);
  console.log(`-${shorthand}, --${shorthand}${takesValue ? " <value>" : ""}`);
}

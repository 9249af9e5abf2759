// Makes the man page and the completions from an executable's own tables of options.
// Usage: build-manual.js EXECUTABLE FOLDER
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { argv } from "node:process";
import { gzipSync } from "node:zlib";

const [executable, folder] = argv.slice(2);
const ask = (...args) => execFileSync(executable, args, { encoding: "utf8" }).trimEnd();
const overview = ask("--help");
const commands = JSON.parse(ask("--describe-commands")).map((command) => ({
  ...command,
  help: ask(command.name, "--help"),
}));

const roff = (text) =>
  text
    .replaceAll("\\", "\\e")
    .replaceAll("-", "\\-")
    .replaceAll("'", "\\(aq")
    .replace(/^\./gm, "\\&.");

const manual = `.TH CLRLENS 1 "" "${ask("--version").split(" (")[0]}"
.SH NAME
clrlens \\- production diagnostics for .NET
.SH SYNOPSIS
.B clrlens
.I COMMAND
.RI [ ARGUMENTS ]
.SH DESCRIPTION
${roff(overview.split("\n")[0])}
TARGET is a PID, or the name of a process or its entry assembly.
.SH COMMANDS
${commands.map(({ name, purpose, help }) => `.SS ${name}: ${roff(purpose)}\n.nf\n${roff(help)}\n.fi`).join("\n")}
.SH EXIT STATUS
0 for done, 1 for failed, 2 for bad usage.
.B run
has its command's.
.SH FILES
.TP
.I /etc/clrlens/policy.json
Which profilers and plug-ins the engine loads.
.TP
.I share/doc/clrlens
The whole manual, under the installation's prefix.
`;

/** The lines of a shell's `case` that offer a command's values and options. */
function casesOf({ name, options }) {
  const values = options
    .filter(({ choices }) => choices)
    .map(
      ({ spellings, choices }) =>
        `    ${name}:${spellings[0]}:*) offers='${choices.replaceAll("|", " ")}' ;;`,
    );
  const all = options.flatMap(({ spellings }) => spellings).concat("--show-secrets", "--help");
  return [...values, `    ${name}:*:-*) offers='${all.join(" ")}' ;;`];
}

const TAKE_TARGET = commands.filter(({ help }) => /TARGET/.test(help)).map(({ name }) => name);

/** Shell code for both shells: sets `offers` from `command`, `before` and `word`; empty means files. */
const choice = `    case $command:$before:$word in
    :*) offers='${commands.map(({ name }) => name).join(" ")} --help --version' ;;
${commands.flatMap(casesOf).join("\n")}
    ${TAKE_TARGET.map((name) => `${name}:${name}:*`).join(" | ")})
        # A process chooses its own name, so only plain ones are offered.
        offers=$(clrlens ps 2>/dev/null | awk 'NR > 1 { print $1; if ($2 ~ /^[[:alnum:]._-]+$/) print $2 }') ;;
    esac`;

const bash = `_clrlens() {
    local command= before=$3 word=$2 offers=
    ((COMP_CWORD > 1)) && command=\${COMP_WORDS[1]}
${choice}
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
}
complete -o default -F _clrlens clrlens
`;

const zsh = `#compdef clrlens
    local command= before=$words[CURRENT-1] word=$words[CURRENT] offers=
    ((CURRENT > 2)) && command=$words[2]
${choice}
    if [[ -n $offers ]]; then compadd -- \${=offers}; else _files; fi
`;

writeFileSync(join(folder, "clrlens.1.gz"), gzipSync(manual));
writeFileSync(join(folder, "clrlens.bash"), bash);
writeFileSync(join(folder, "_clrlens"), zsh);

import { type Command, Option } from "commander";
import type { Copy } from "../../files/copy/copies.ts";
import type { StorageRouter } from "../../files/router.ts";
import { counted } from "../../model/counts.ts";
import type { CopyList } from "../../ready/folders-to-copy.ts";
import type { Risk } from "../../ready/only-copies.ts";
import type { Rule } from "../../rules/rule.ts";
import { EXIT } from "../exit.ts";
import { addMetastoreFlags, addStorageFlags, type MetastoreFlags, type StorageFlags } from "../flags.ts";
import { examples, RULE_ARGUMENT, SAMPLE_RULE } from "../help.ts";
import { sourceOf, withConnector, withStorage } from "../metastores.ts";
import { note, printJson } from "../output.ts";
import { ProgressDisplay } from "../progress.ts";
import { noteWarnings, readRule } from "../rule-argument.ts";
import { stopSignal } from "../signals.ts";

const NOTES_PER_KIND = 10;
const LEFT_OUT = {
  unmapped: "the rule does not map it. Unless both sides share it, add -nameservice_rename or -location_map",
  unusable:
    "it is no whole location, has `..` or a control character, or overlaps its own target. Copy it by hand",
};

interface FilesFlags extends MetastoreFlags, StorageFlags {
  readonly missing?: boolean;
  readonly delete?: boolean;
  readonly deleteEmptied?: boolean;
  readonly format?: "distcp" | "rclone";
}

interface Output {
  readonly lines: readonly string[];
  readonly warnings: readonly string[];
}

export function addFiles(program: Command): void {
  const command = program
    .command("files")
    .summary("print the folders to copy, or the commands that copy them")
    .description(
      "Prints the folders that hold the files of the rule's scope, one SOURCE<tab>TARGET a line. It copies nothing, and does not need the target's metastore.",
    )
    .argument("<rule>", RULE_ARGUMENT)
    .option("--missing", "only those that have not landed; needs --storage for both sides")
    .addOption(
      new Option("--format <copier>", "print a shell script for this copier").choices(["distcp", "rclone"]),
    )
    .option("--delete", "let the script also delete, within tables' folders, what the source no longer has")
    .option(
      "--delete-emptied",
      "with --delete, also empty a table or partition that has no files on the source",
    )
    .action((argument: string) => files(argument, command.optsWithGlobals()));
  examples(addStorageFlags(addMetastoreFlags(command)), [
    `files --source thrift://adh1:9083 '${SAMPLE_RULE}'`,
    "files --source thrift://adh1:9083 --format distcp @sales.rule > copy.sh",
    "files --source-config /etc/hive/conf --storage s3a://lake --missing --format rclone @sales.rule",
  ]);
}

async function files(argument: string, flags: FilesFlags): Promise<void> {
  const rule = await readRule(argument);
  noteWarnings(rule);
  await withStorage(flags, async (storage) => {
    const list = await findCopies(rule, storage, flags);
    const { copies, leftOut, unchecked } = list;
    const output = await outputOf(list, rule, storage, flags);
    const warnings = [
      ...some(
        leftOut,
        ({ table, source, reason }) => `${source} of ${table} is left out: ${LEFT_OUT[reason]}.`,
      ),
      ...some(unchecked, ({ reason }) => `Not checked, and left out: ${reason}`),
      ...output.warnings,
    ];
    note(...warnings);
    if (copies.length === 0 && warnings.length === 0)
      note(flags.missing ? "No folder is missing." : "The rule selects no table with files.");
    if (flags.json) {
      const folders = copies.map(({ source, target }) => ({ source, target }));
      printJson({ folders, commands: flags.format && output.lines, leftOut, unchecked, warnings });
      // Not through `print`, which replaces tabs. A copy's names have no other control character.
    } else process.stdout.write(output.lines.map((line) => `${line}\n`).join(""));
    if (unchecked.length > 0) process.exitCode = EXIT.unusable;
    else if (leftOut.some(({ reason }) => reason === "unusable")) process.exitCode = EXIT.unequal;
  });
}

async function findCopies(rule: Rule, storage: StorageRouter, flags: FilesFlags): Promise<CopyList> {
  const [{ foldersToCopy }, { abandonable }] = await Promise.all([
    import("../../ready/folders-to-copy.ts"),
    import("../../hive/abandon.ts"),
  ]);
  const signal = stopSignal();
  const display = new ProgressDisplay();
  return withConnector(flags, { commandLineRule: rule }, (connector) =>
    foldersToCopy({
      rule,
      source: abandonable(connector.connect(sourceOf(rule, connector), "source"), () => signal),
      storage,
      onlyMissing: flags.missing === true,
      deleting: flags.delete === true,
      guarding: flags.delete === true && !flags.deleteEmptied,
      signal,
      onProgress: (count, stage) => display.show({ text: `${stage} ${counted(count, "folder")}` }),
    }),
  ).finally(() => display.clear());
}

const riskText = (risk: Risk): string =>
  "emptied" in risk
    ? `${risk.emptied} has no data files, so the target may have the only copy. ` +
      "If they were lost, as after a DROP and a restore, copy them back. If they were deleted on purpose, run this once with --delete-emptied"
    : `it may have the only copy, and a storage did not tell: ${risk.failure.replace(/\.$/, "")}`;

const unguardedText = (count: number): string =>
  `No --storage covers the source of ${counted(count, "folder")}. If a table or partition has lost its files there, ` +
  "mirroring deletes the only copy. Give --storage for both sides to prevent that.";

async function outputOf(
  { copies, shared, atRisk, unguarded }: CopyList,
  { mapping }: Rule,
  storage: StorageRouter,
  flags: FilesFlags,
): Promise<Output> {
  const [{ distcpScript, hasGlob, rcloneScript }, { rclonePath }, { processUser }] = await Promise.all([
    import("../../files/copy/script.ts"),
    import("../../files/copy/rclone-path.ts"),
    import("../../hive/config/site-files.ts"),
  ]);
  const whyKept = (copy: Copy): string | undefined => {
    if (shared.has(copy)) return "it may hold the files of other tables";
    const risk = atRisk.get(copy);
    if (risk) return riskText(risk);
    return flags.format === "distcp" && hasGlob(copy.target)
      ? "DistCp would read its name as a pattern"
      : undefined;
  };
  const deletes = (copy: Copy): boolean => flags.delete === true && !copy.isFile && !whyKept(copy);
  const keptText = (copy: Copy): string => `Nothing is to be deleted in ${copy.target}: ${whyKept(copy)}.`;
  const kept = flags.delete ? copies.filter((copy) => !atRisk.has(copy) && whyKept(copy)) : [];
  const warnings = [
    ...some(kept, keptText),
    // Apart, so that the lasting warnings above cannot crowd these out.
    ...some(
      copies.filter((copy) => atRisk.has(copy)),
      keptText,
    ),
    ...(unguarded.length > 0 ? [unguardedText(unguarded.length)] : []),
  ];
  if (!flags.format) return { lines: copies.map(({ source, target }) => `${source}\t${target}`), warnings };
  if (flags.format === "distcp") return { lines: distcpScript({ copies, mapping, deletes }), warnings };
  const remotes = new Set<string>();
  const lines = rcloneScript({ copies, mapping, deletes }, (location, place, side) => {
    const user = (side === "source" ? flags.sourceUser : flags.destUser) ?? flags.user ?? processUser();
    const { path, remote } = rclonePath(location, place, storage.settingOf(location), user);
    if (remote) remotes.add(remote);
    return path;
  });
  const needs = [...remotes].map(
    (remote) =>
      `The script needs a remote "${remote}" in rclone.conf, or else that storage's configuration folder, mount or S3 endpoint.`,
  );
  return { lines, warnings: [...warnings, ...needs] };
}

function some<T>(items: readonly T[], lineOf: (item: T) => string): string[] {
  const lines = items.slice(0, NOTES_PER_KIND).map(lineOf);
  return items.length > lines.length
    ? [...lines, `And ${items.length - lines.length} more of these.`]
    : lines;
}

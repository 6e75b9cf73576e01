import type { Command } from 'commander';
import { RenamePlan } from '../live/plan/plan.js';
import { readPlanFile } from '../live/plan/plan-file.js';

export interface PlanOptions {
  rename?: string[];
  plan?: string;
}

export function addPlanOptions(command: Command): Command {
  return command
    .option(
      '--rename <rule>',
      "a new name for keys, such as 'stock:<sku>=mall:stock:{sku}' (repeatable)",
      (rule: string, earlier: string[] = []) => [...earlier, rule],
    )
    .option('--plan <file>', 'read such rules from a file, one on each line');
}

/** The rules of `--plan` and `--rename` together. Empty if neither was given. */
export async function planFrom({ rename = [], plan }: PlanOptions): Promise<RenamePlan> {
  return new RenamePlan([...(plan === undefined ? [] : await readPlanFile(plan)), ...rename]);
}

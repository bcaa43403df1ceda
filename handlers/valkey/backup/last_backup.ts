import { Valkey } from "../../../resources/valkey/kind.ts";
import { runOf } from "../../../resources/valkey_backup/run.ts";
import { ValkeyBackup } from "../../../resources/valkey_backup/kind.ts";
import { lastBackup, troubleOf } from "../../../resources/valkey_backup/schedule.ts";
import { type Context, onDelete, PersistentVolumeClaim, TemporaryError } from "../../../runtime/mod.ts";
import { isNamespaceTerminating } from "../spec/deletion.ts";

export default class LastBackup {
  /** Only an instance with this field gets a finalizer, and turning the field off removes it, even during the deletion. */
  @onDelete(Valkey, { fields: { "spec.backup.beforeDelete": true } })
  async backUpBeforeDelete(ctx: Context<Valkey>): Promise<void> {
    const wanted = lastBackup(ctx.object);
    const { name } = wanted.metadata;
    const existing = ctx.child(ValkeyBackup, name);
    // Whoever waits for the deletion reads the status, which is written a moment after the upload is recorded.
    if (existing?.status?.state === "Complete") return;
    if (await isNamespaceTerminating(ctx)) {
      return ctx.log.warn("took no last backup, since the namespace is being deleted");
    }
    if (hasNeverRun(ctx)) return;

    const backup = existing ?? await ctx.apply(wanted, { owned: false });
    const trouble = troubleOf(backup);
    if (!trouble || runOf(backup)?.uploaded) {
      throw new TemporaryError("BackingUp", `the deletion waits for ValkeyBackup ${name}`, {
        retryAfter: "1s",
      });
    }
    const waysOut =
      "Delete that ValkeyBackup to try again, or set spec.backup.beforeDelete to false to go on without one";
    const message = `the deletion waits for ValkeyBackup ${name}: ${trouble.message}. ${waysOut}`;
    throw new TemporaryError("LastBackupFailed", message, { retryAfter: "3s" });
  }
}

function hasNeverRun(ctx: Context<Valkey>): boolean {
  const { servers, version } = ctx.object.status ?? {};
  return Boolean(servers) && !version &&
    !ctx.children(PersistentVolumeClaim).some(({ status }) => status?.phase === "Bound");
}

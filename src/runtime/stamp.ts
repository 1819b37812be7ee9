import { createHash } from "node:crypto";

/** A short text that changes when plain data does. Stamps are stored, so the method must stay as it is. */
export const stampOfValue = (value: unknown): string =>
  createHash("sha256")
    .update(JSON.stringify(value ?? null))
    .digest("base64url")
    .slice(0, 16);

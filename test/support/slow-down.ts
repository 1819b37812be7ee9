import { vi } from "vitest";
import type { SimulatedClock } from "./memory/clock.ts";

/** Holds each call of a method up before it runs, for a time that may depend on its arguments. Gives the spy. */
export function slowDown(
  clock: SimulatedClock,
  object: any,
  method: string,
  ms: number | ((...args: any[]) => number),
) {
  const real = object[method].bind(object);
  return vi
    .spyOn(object, method)
    .mockImplementation((...args) =>
      clock.delay(typeof ms === "number" ? ms : ms(...args)).then(() => real(...args)),
    );
}

import { defineConfig } from "vitest/config";
import { LANES } from "./test/support/hms/global-setup.ts";

/** A hook may have to download Hive before it starts a server. */
const withServers = {
  globalSetup: "test/support/hms/global-setup.ts",
  setupFiles: "test/support/hms/lane.ts",
  testTimeout: 180_000,
  hookTimeout: 900_000,
  expect: { poll: { timeout: 60_000, interval: 100 } },
};

const PLANTED_BUGS = "test/simulation/planted-bugs.test.ts";

const project = (name: string, groupOrder: number) => ({
  name,
  include: [`test/${name}/**/*.test.ts`],
  maxWorkers: LANES,
  sequence: { groupOrder },
});

export default defineConfig({
  test: {
    teardownTimeout: 60_000,
    projects: [
      // These run first, since they are quick.
      {
        test: {
          ...project("unit", 1),
          isolate: false,
          testTimeout: 30_000,
          expect: { poll: { timeout: 20_000 } },
        },
      },
      { test: { ...project("integration", 2), ...withServers } },
      { test: { ...project("contract", 2), ...withServers } },
      { test: { ...project("simulation", 2), exclude: [PLANTED_BUGS], testTimeout: 300_000 } },
      // This tests the simulation, not the product, so it is a command of its own.
      { test: { ...project("planted", 2), include: [PLANTED_BUGS], testTimeout: 300_000 } },
    ],
  },
});

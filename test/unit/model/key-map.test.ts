import fc from "fast-check";
import { expect, it } from "vitest";
import { distinctKeys, KeyMap } from "../../../src/model/key-map.ts";
import { keyId } from "../../../src/model/names.ts";

const part = fc.constantFrom("", "a", "b");
const key = fc.record({ kind: part, db: part, table: part, name: part });

it("behaves as a Map by keyId does, order included", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(key, key), { maxLength: 60, size: "max" }), (steps) => {
      const [map, model] = [new KeyMap<number>(), new Map<string, number>()];
      for (const [value, [written, read]] of steps.entries()) {
        map.set(written, value);
        model.set(keyId(written), value);
        expect(map.get(read)).toBe(model.get(keyId(read)));
      }
      expect(map.values()).toEqual([...model.values()]);
      expect(distinctKeys(steps.map(([written]) => written)).map(keyId)).toEqual([...model.keys()]);
    }),
  );
});

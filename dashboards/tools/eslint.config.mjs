import typescript from "typescript-eslint";

export default typescript.config({ ignores: ["dist"] }, ...typescript.configs.strict, {
  ignores: ["*.test.ts"],
  rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
});

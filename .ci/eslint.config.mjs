// The checkers are installed under target/, by .ci/agents.
import typescript from "../target/agents/checkers/node_modules/typescript-eslint/dist/index.js";

export default typescript.configs.strict;

import { createWorker } from "cardseal";
import config from "./.cardseal/config.js";

const { worker, CardStore } = createWorker(config);

export { CardStore };
export default worker;

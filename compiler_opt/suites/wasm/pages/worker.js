import { measure } from "./measure.js";

onmessage = ({ data }) => postMessage(measure(data.files, data.settings));

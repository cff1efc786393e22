import { render } from "preact";

render(<h1>bridgenet</h1>, document.getElementById("app")!);

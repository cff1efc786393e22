import { render } from "preact";
import { useSession } from "./data/session.ts";
import { Shell } from "./shell.tsx";
import { SignIn } from "./views/sign-in.tsx";

function App() {
  const { token, notice, signIn, signOut } = useSession();
  return token ? <Shell key={token} token={token} signOut={signOut} /> : <SignIn notice={notice} signIn={signIn} />;
}

render(<App />, document.getElementById("app")!);

import { createStore } from "../lib/store";
import { renew } from "./renewal";
import { session } from "./session";

/** Whether the server has taken this page's credentials, after which the page may hold someone's work. */
export const hasBeenLetIn = createStore(false);

/** The server has refused `token`. Says whether there is now another to try; if not, a person is asked. */
export async function replaceToken(token: string | undefined, refusal: string, mayRenew: boolean) {
  const isStillOurs = () => session.get().login?.token === token;
  if (mayRenew && isStillOurs() && !session.get().mustSignIn) await renew();
  if (!isStillOurs()) return true;
  session.set({ login: session.get().login, mustSignIn: true, refusal: token && refusal });
  return false;
}

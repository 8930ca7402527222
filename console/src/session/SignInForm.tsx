import { useQuery } from "@tanstack/react-query";
import { KeyRound } from "lucide-react";
import { type ReactNode, useState } from "react";

import { paths, withQuery } from "../app/paths";
import { randomId } from "../lib/ids";
import { useStore } from "../lib/store";
import { Button, Checkbox, TextField } from "../ui/controls";
import { Notice } from "../ui/feedback";
import { session, signIn } from "./session";
import { fetchProvider, ownPage } from "./singleSignOn";

interface Props {
  heading: ReactNode;
  problem?: string;
  /** The page holds someone's work, so it is neither left nor reloaded. */
  isInPlace?: boolean;
  children?: ReactNode;
}

export function SignInForm({ heading, problem, isInPlace, children }: Props) {
  const { login, refusal } = useStore(session);
  const [token, setToken] = useState("");
  const [isLasting, setIsLasting] = useState(login?.isLasting ?? false);
  const provider = useQuery({ queryKey: ["provider"], queryFn: fetchProvider }).data;
  const here = ownPage(location.href);
  const errand = isInPlace ? { again: 1, login: login?.id } : { to: here };
  return (
    <form
      className="card stack"
      onSubmit={(event) => {
        event.preventDefault();
        signIn({ id: randomId(), token: token.trim(), isLasting });
        if (location.pathname === paths.signIn) location.replace("/");
      }}
    >
      <img src="/favicon.svg" alt="" width="36" height="36" />
      {heading}
      {(problem ?? refusal) && <Notice tone="danger">{problem ?? refusal}</Notice>}
      {provider && (
        <>
          <a
            className="button primary"
            href={withQuery(paths.signIn, { ...errand, stay: isLasting ? "1" : "" })}
            // A script may close only a tab that has an opener.
            {...(isInPlace && { target: "_blank", rel: "opener" })}
          >
            <KeyRound /> Continue with {new URL(provider.issuer).host}
          </a>
          <p className="divider">or</p>
        </>
      )}
      <TextField
        label="Token"
        type="password"
        required
        pattern="\s*[!-~]+\s*"
        title="A token has no spaces, and only ASCII characters."
        hint="A bearer token from whoever runs this server."
        value={token}
        onChange={setToken}
      />
      <Checkbox label="Stay signed in on this browser" checked={isLasting} onChange={setIsLasting} />
      <Button type="submit" tone={provider ? undefined : "primary"}>
        Sign in
      </Button>
      {children}
    </form>
  );
}

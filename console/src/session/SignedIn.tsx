import * as Radix from "@radix-ui/react-dialog";
import { type ReactNode, useEffect } from "react";

import { queryClient } from "../api/hooks";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { hasBeenLetIn } from "./credentials";
import { keepRenewing } from "./renewal";
import { session, signOut } from "./session";
import { SignInForm } from "./SignInForm";
import { SignInPage } from "./SignInPage";

/** When a sign-in ends, its children stay mounted under the form, with all that was typed in them. */
export function SignedIn({ children }: { children: ReactNode }) {
  const { mustSignIn } = useStore(session);
  const holdsWork = useStore(hasBeenLetIn);
  useEffect(keepRenewing, []);
  if (mustSignIn && !holdsWork) return <SignInPage />;
  return (
    <>
      {children}
      {mustSignIn && <SignInAgain />}
    </>
  );
}

function SignInAgain() {
  // Whoever signs in may be allowed to see less.
  useEffect(() => () => void queryClient.invalidateQueries(), []);
  const heading = (
    <>
      <Radix.Title>Sign in again</Radix.Title>
      <Radix.Description className="muted">What you typed is still here.</Radix.Description>
    </>
  );
  return (
    <Radix.Root open>
      <Radix.Portal>
        <Radix.Content className="sign-in cover">
          <SignInForm heading={heading} isInPlace>
            <Button tone="quiet" onClick={signOut}>
              Sign out, and erase my drafts
            </Button>
          </SignInForm>
        </Radix.Content>
      </Radix.Portal>
    </Radix.Root>
  );
}

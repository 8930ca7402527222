import { useQuery } from "@tanstack/react-query";

import { paths } from "../app/paths";
import { Loading } from "../ui/feedback";
import { SignInForm } from "./SignInForm";
import { singleSignOn } from "./singleSignOn";

export function SignInPage() {
  const isUnderWay = location.pathname === paths.signIn && location.search !== "";
  const query = new URLSearchParams(location.search);
  const { error } = useQuery({
    queryKey: ["single sign-on"],
    queryFn: () => singleSignOn(query).then(() => null),
    enabled: isUnderWay,
    refetchOnWindowFocus: false,
    refetchOnReconnect: false,
  });
  if (isUnderWay && !error) return <Loading label={query.has("leave") ? "Signing out" : "Signing in"} />;
  return (
    <main className="sign-in">
      <title>Sign in · Stepwell</title>
      <SignInForm heading={<h1>Sign in to Stepwell</h1>} problem={error?.message} />
    </main>
  );
}

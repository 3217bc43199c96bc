import { Compass } from "lucide-react";
import { lazy, Suspense } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { useSession } from "../api/session";
import { AppsPage } from "../apps/AppsPage";
import { BasePage } from "../knowledge/BasePage";
import { KnowledgePage } from "../knowledge/KnowledgePage";
import { RunPage } from "../runs/RunPage";
import { RunsPage } from "../runs/RunsPage";
import { PluginsPage } from "../tools/PluginsPage";
import { ToolsPage } from "../tools/ToolsPage";
import { Empty, Loading } from "../ui/Page";
import { Boundary } from "./Boundary";
import logo from "./logo.svg";
import { SignIn, useSignIn } from "./SignIn";
import { SignOut } from "./SignOut";
import { Theme } from "./Theme";

// These two bring the canvas with them.
const AppPage = lazy(() => import("../apps/AppPage"));
const MendPage = lazy(() => import("../apps/MendPage"));

const SECTIONS = ["Apps", "Runs", "Tools", "Plugins", "Knowledge"];

export function Shell() {
  const [session, signIn, [location]] = [useSession(), useSignIn(), useLocation()];
  if (!session)
    return signIn.isPending && signIn.variables.startsWith("sign-in.") ? <Loading /> : <SignIn signIn={signIn} />;
  return (
    <div className="shell">
      <header className="bar top">
        <Link href="/apps" className="brand">
          <img src={logo} alt="" width={22} /> Tailrace
        </Link>
        <nav className="tabs grow" aria-label="Sections">
          {SECTIONS.map((name) => {
            const href = `/${name.toLowerCase()}`;
            return (
              <Link key={name} href={href} aria-current={location.startsWith(href) ? "page" : undefined}>
                {name}
              </Link>
            );
          })}
        </nav>
        <Theme />
        <SignOut />
      </header>
      <main>
        <Boundary key={location}>
          <Suspense fallback={<Loading />}>
            <Switch>
              <Route path="/">
                {/* With the pass of a link, which is read just after this. */}
                <Redirect to={`/apps${window.location.hash}`} replace />
              </Route>
              <Route path="/apps" component={AppsPage} />
              <Route path="/apps/mend" component={MendPage} />
              <Route path="/apps/:id/:tab?">{({ id, tab }) => <AppPage id={id} tab={tab} />}</Route>
              <Route path="/runs">{() => <RunsPage />}</Route>
              <Route path="/runs/:id">{({ id }) => <RunPage id={id} />}</Route>
              <Route path="/tools" component={ToolsPage} />
              <Route path="/plugins" component={PluginsPage} />
              <Route path="/knowledge" component={KnowledgePage} />
              <Route path="/knowledge/:id">{({ id }) => <BasePage id={id} />}</Route>
              <Route>
                <Empty
                  icon={Compass}
                  title="There is no such page"
                  action={<Link href="/apps">Go to your apps</Link>}
                />
              </Route>
            </Switch>
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}

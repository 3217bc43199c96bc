import "@fontsource-variable/inter/wght.css";
import "./styles/index.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { Route, Router, Switch } from "wouter";
import { queryClient } from "./api/queries";
import { ReviewPage } from "./review/ReviewPage";
import { Boundary } from "./shell/Boundary";
import { Shell } from "./shell/Shell";
import { Toasts } from "./ui/Toasts";

createRoot(document.getElementById("root") as HTMLElement).render(
  <Boundary>
    <QueryClientProvider client={queryClient}>
      <Router base="/console">
        <Switch>
          <Route path="/review" component={ReviewPage} />
          <Route component={Shell} />
        </Switch>
      </Router>
      <Toasts />
    </QueryClientProvider>
  </Boundary>,
);

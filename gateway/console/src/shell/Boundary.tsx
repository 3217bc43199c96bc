import { Bug } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Button } from "../ui/Button";
import { Empty } from "../ui/Page";

/** Says what went wrong, where React would leave a blank page. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state = {
    error: "rawJSON" in JSON ? undefined : new Error("This browser would change the numbers in your files. Update it."),
  };

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    if (!this.state.error) return this.props.children;
    return (
      <Empty icon={Bug} title="This cannot be shown" action={<Button onClick={() => location.reload()}>Reload</Button>}>
        {this.state.error.message}
      </Empty>
    );
  }
}

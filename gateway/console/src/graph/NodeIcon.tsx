import {
  BookOpen,
  Bot,
  Box,
  CalendarClock,
  Code,
  FileText,
  Flag,
  GitBranch,
  Globe,
  LayoutTemplate,
  ListFilter,
  LogOut,
  type LucideIcon,
  Merge,
  MessageSquareText,
  PenLine,
  Play,
  RefreshCw,
  Repeat,
  ScanText,
  Signpost,
  Sparkles,
  UserRound,
  Webhook,
  Wrench,
} from "lucide-react";

const LOOKS: Record<string, [LucideIcon, string]> = {
  agent: [Bot, "violet"],
  answer: [MessageSquareText, "teal"],
  assigner: [PenLine, "blue"],
  code: [Code, "orange"],
  "document-extractor": [FileText, "blue"],
  end: [Flag, "teal"],
  "http-request": [Globe, "orange"],
  "human-input": [UserRound, "teal"],
  "if-else": [GitBranch, "teal"],
  iteration: [RefreshCw, "teal"],
  "knowledge-retrieval": [BookOpen, "violet"],
  "list-operator": [ListFilter, "blue"],
  llm: [Sparkles, "violet"],
  loop: [Repeat, "teal"],
  "loop-end": [LogOut, "teal"],
  "parameter-extractor": [ScanText, "violet"],
  "question-classifier": [Signpost, "violet"],
  start: [Play, "green"],
  "template-transform": [LayoutTemplate, "blue"],
  tool: [Wrench, "orange"],
  "trigger-schedule": [CalendarClock, "green"],
  "trigger-webhook": [Webhook, "green"],
  "variable-aggregator": [Merge, "blue"],
};

export function NodeIcon({ type }: { type: string }) {
  const [Icon, hue] = Object.hasOwn(LOOKS, type) ? (LOOKS[type] as [LucideIcon, string]) : [Box, "grey"];
  return (
    <span className={`node-icon ${hue}`}>
      <Icon />
    </span>
  );
}

"""The operations of KnowledgeService. Each is a method of its name, which takes its arguments as one struct."""

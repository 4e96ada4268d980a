"""supervisord, without the second for which it sleeps before it starts its programs."""

from supervisor import supervisord


class Prompt(supervisord.Supervisor):  # type: ignore[misc]
    def runforever(self) -> None:
        for group in sorted(self.process_groups.values()):
            group.transition()
        super().runforever()


if __name__ == "__main__":
    supervisord.Supervisor = Prompt
    supervisord.main()

/* Prints help, the manual page and shell completion from COMMANDS. */
#pragma once

#include <stdio.h>

#include "cli/commands.h"

#define GENERATED "bash zsh fish man schema" /* the operands of `generate` */

void help_print_overview(FILE *stream);
void help_print_command(const Command *command);
void help_print_manual(void);

void completion_print_bash(void);
void completion_print_zsh(void);
void completion_print_fish(void);
